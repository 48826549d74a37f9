version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, nolintlint, unconvert, usetesting, wastedassign]
  settings:
    errcheck:
      # These write to a terminal, or to a buffer whose Flush reports the error.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    errorlint:
      # Raw results of system calls and readers are compared as they come.
      comparison: false
    misspell:
      ignore-rules: [cancelled]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
