package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krum"
	"krum/internal/cell"
	"krum/internal/setting"
)

// completing completes a word from the STORE on the command line, and the STORE
// itself from the files.
func completing(words func(*view) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		v, err := openView(cmd, args[0])
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer v.close()
		return slices.DeleteFunc(distinct(words(v)), func(word string) bool {
			// Cobra's script for bash expands what it is offered.
			return !strings.HasPrefix(word, typed) || cell.Printable(word) != word || strings.ContainsAny(word, "$`\\<>(")
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func keysIn(v *view) []string {
	entries, _ := v.list()
	return shortKeys(keysOf(entries))
}

func metricsIn(v *view) []string {
	names, _ := v.store.MetricNames()
	return names
}

func settingsIn(v *view) []krum.Params {
	entries, _ := v.list()
	return setting.Of(entries, func(e krum.Entry) krum.Params { return e.Params })
}

func paramsIn(v *view) []string { return setting.Names(settingsIn(v)) }

func conditionsIn(v *view) (conditions []string) {
	for _, params := range settingsIn(v) {
		for _, p := range params {
			value, _, _ := strings.Cut(cell.Text(p.Value), "{")
			conditions = append(conditions, p.Name+"="+value)
		}
	}
	return conditions
}

func completeFrom(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// oneOf checks the value of a flag.
func oneOf(flag, value string, allowed []string) error {
	if !slices.Contains(allowed, value) {
		return usagef("--%s cannot be %q: it takes %s", flag, value, strings.Join(allowed, ", "))
	}
	return nil
}

// takes checks that a command has the arguments that its usage line names.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return usagef("%s takes %s, and got %s", cmd.Name(), strings.Join(names, " "), count(len(args), "argument"))
		}
		return nil
	}
}
