package main

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"krum"
	"krum/internal/export"
)

func init() { commands = append(commands, exportCommand) }

var (
	exportFormats    = []string{"csv", "jsonl", "parquet"}
	exportExtensions = map[string]string{"": "csv", ".csv": "csv", ".txt": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}
)

type exportFlags struct {
	output, format string
	raw, json      bool
}

func exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := &cobra.Command{
		Use:   "export STORE METRIC",
		Short: "Write a metric as CSV, JSON Lines or Parquet",
		Long: `Write one metric of the done jobs: step, value, each parameter, and job_key.
The rows are streamed, so the metric may be larger than memory.

In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front.`,
		Example: `  go tool krum export results loss > loss.csv
  go tool krum export results loss --where Rule=Krum -o loss.parquet
  go tool krum export paper.tar.zst accuracy --sweep byzantine --json`,
		Args:              takes("STORE", "METRIC"),
		ValidArgsFunction: completing(metricsIn),
	}
	chosen := choiceFlags(cmd)
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write to this `file`, in the format of its extension")
	cmd.Flags().StringVarP(&flags.format, "format", "f", "", "the `format`: csv (the default), jsonl or parquet")
	cmd.Flags().BoolVar(&flags.json, "json", false, "short for --format jsonl")
	cmd.Flags().BoolVar(&flags.raw, "raw", false, "in CSV, write text as it is, formulas too")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	completeFrom(cmd, "format", exportFormats...)
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, args []string) error {
		stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
		if err := flags.settle(isTerminal(stdout)); err != nil {
			return err
		}
		if flags.output == "" && isTerminal(stdout) {
			stdout, stderr = escaping(stdout), io.Discard // the rows are progress enough
		}
		progress := startMeter(stderr, "exporting")
		defer progress.stop()
		stream, faults, err := v.stream(args[0], chosen)
		if err != nil {
			return err
		}
		write := func(w io.Writer) error {
			return flags.write(cmd.Context(), watchedWriter{cmd.Context(), w, progress}, stream)
		}
		if flags.output == "" {
			err = write(stdout)
		} else {
			err = writeFile(flags.output, write)
		}
		if progress.stop(); err != nil {
			return err
		}
		v.noteUnfinished(cmd)
		return reportDamage(cmd, faults)
	})
	return cmd
}

// settle chooses the format.
func (flags *exportFlags) settle(toTerminal bool) error {
	if flags.output == "-" {
		flags.output = ""
	}
	if flags.json {
		flags.format = "jsonl"
	}
	extension := strings.ToLower(filepath.Ext(flags.output))
	if flags.format = cmp.Or(flags.format, exportExtensions[extension]); flags.format == "" {
		return usagef("the extension %q is not a format; use .csv, .jsonl or .parquet, or give --format", extension)
	}
	if flags.format == "parquet" && flags.output == "" && toTerminal {
		return usagef("Parquet is binary; give a file with -o")
	}
	return oneOf("format", flags.format, exportFormats)
}

func (flags *exportFlags) write(ctx context.Context, w io.Writer, stream *krum.Stream) error {
	switch {
	case flags.format == "parquet":
		return export.Parquet(ctx, w, stream)
	case flags.format == "jsonl":
		return export.JSONLines(w, stream)
	case flags.raw:
		return stream.WriteRawCSV(w)
	}
	return stream.WriteCSV(w)
}
