package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"krum"
)

func init() { commands = append(commands, diffCommand) }

// A difference is one fact of two jobs. A side that lacks it is empty.
type difference struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	First  string `json:"first"`
	Second string `json:"second"`
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff STORE KEY KEY",
		Short: "Show the parameters, declarations and witnesses in which two jobs differ",
		Long: `Show the parameters, declarations and witnesses in which two jobs differ.
KEY is any unique prefix, or KEY/ATTEMPT. The exit status is 3 if they differ.`,
		Example:           "  go tool krum diff results fe77b317 0c1d22a9",
		Args:              takes("STORE", "KEY", "KEY"),
		ValidArgsFunction: completing(keysIn),
	}
	sweepFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, args []string) error {
		entries, err := v.list()
		var sides [2]facts
		for i := 0; i < len(sides) && err == nil; i++ {
			sides[i], err = factsOf(entries, args[i])
		}
		if err != nil {
			return err
		}
		found := differences(sides[0], sides[1])
		if *asJSON {
			err = writeJSON(cmd.OutOrStdout(), found)
		} else if len(found) > 0 {
			rows := [][]string{{"KIND", "NAME", args[0], args[1]}}
			for _, d := range found {
				rows = append(rows, []string{d.Kind, cmp.Or(d.Name, "-"), cmp.Or(abbreviated(d.First), "-"), cmp.Or(abbreviated(d.Second), "-")})
			}
			err = writeColumns(cmd.OutOrStdout(), "", rows)
		}
		if err == nil && len(found) > 0 {
			return exitFound
		}
		return err
	})
	return cmd
}

// facts are a job's, by kind and name.
type facts map[string]map[string]string

var factKinds = []string{"function", "parameter", "code", "declaration", "witness"}

func factsOf(entries []krum.Entry, name string) (facts, error) {
	job, faults, err := examine(entries, name)
	if err = cmp.Or(append(faults, err)...); err != nil {
		return nil, err
	}
	m := job.Manifest
	all := facts{"function": {"": m.Callable.String()}, "parameter": {}, "code": {"": codeText(m.Code)}}
	for _, p := range m.Params {
		all["parameter"][p.Name] = cellText(p.Value)
	}
	if job.Deps != nil {
		all["witness"], all["declaration"] = job.Deps.Witnesses, job.Deps.Called
	}
	if declarations, err := job.folder.Declarations(); err == nil && declarations != nil {
		all["declaration"] = declarations
	}
	return all, nil
}

func differences(first, second facts) []difference {
	found := []difference{}
	for _, kind := range factKinds {
		a, b := first[kind], second[kind]
		if kind == "declaration" && (a == nil || b == nil) {
			continue // One has a Version, or is opaque, which the code's line shows.
		}
		for _, name := range distinct(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))) {
			if a[name] != b[name] {
				found = append(found, difference{kind, name, a[name], b[name]})
			}
		}
	}
	return found
}
