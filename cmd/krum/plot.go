package main

import (
	"cmp"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krum"
	"krum/internal/plot"
)

func init() { commands = append(commands, plotCommand) }

func plotCommand() *cobra.Command {
	var (
		opts       plot.Options
		output     string
		yMin, yMax float64
	)
	cmd := &cobra.Command{
		Use:   "plot STORE METRIC -o FILE",
		Short: "Draw a metric as SVG, PNG or PDF",
		Long: `Draw one metric of the done jobs: a line for each setting, labelled by the
parameters that vary, with a band over its seeds.

A seed is a parameter named Seed, or with that as its last word. Different
functions, and outdated code, get lines of their own unless --over names
` + krum.AnyFunction + " or " + krum.AnyCode + ".",
		Example: `  go tool krum plot results loss -o loss.pdf
  go tool krum plot results accuracy --facet Attack -o accuracy.svg
  go tool krum plot results loss --log-y --over Seed --over Fold -o loss.png`,
		Args:              takes("STORE", "METRIC"),
		ValidArgsFunction: completing(metricsIn),
	}
	chosen, flags := choiceFlags(cmd), cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "the `file` to write: .svg, .png or .pdf")
	flags.StringArrayVar(&opts.Over, "over", nil, "average over this `parameter` in place of the seeds, or over nothing if it is empty; may be repeated")
	flags.StringArrayVar(&opts.Facets, "facet", nil, "draw a panel for each value of this `parameter`; may be repeated")
	flags.StringVar(&opts.Band, "band", plot.Bands[0], "the `kind` of band: "+strings.Join(plot.Bands, ", "))
	flags.BoolVar(&opts.LogX, "log-x", false, "put the steps on a log axis")
	flags.BoolVar(&opts.LogY, "log-y", false, "put the values on a log axis")
	flags.Float64Var(&yMin, "y-min", 0, "the `value` at the bottom of the y axis")
	flags.Float64Var(&yMax, "y-max", 0, "the `value` at the top of the y axis")
	flags.StringVar(&opts.Title, "title", "", "the figure's `title`")
	flags.StringVar(&opts.XLabel, "x-label", "step", "the x axis's `label`")
	flags.StringVar(&opts.YLabel, "y-label", "", "the y axis's `label` (default the metric's name)")
	flags.Float64Var(&opts.Width, "width", 0, "the figure's width in `inches` (default 6.5)")
	flags.Float64Var(&opts.Height, "height", 0, "the height of each row of panels in `inches`")
	_ = cmd.MarkFlagRequired("output")
	_ = cmd.MarkFlagFilename("output", plot.Formats...)
	_ = cmd.RegisterFlagCompletionFunc("over", completing(paramsIn))
	_ = cmd.RegisterFlagCompletionFunc("facet", completing(paramsIn))
	completeFrom(cmd, "band", plot.Bands...)
	cmd.RunE = withView(func(cmd *cobra.Command, v *view, args []string) error {
		opts.Format, opts.YLabel = strings.ToLower(strings.TrimPrefix(filepath.Ext(output), ".")), cmp.Or(opts.YLabel, args[0])
		if flags.Changed("y-min") {
			opts.YMin = &yMin
		}
		if flags.Changed("y-max") {
			opts.YMax = &yMax
		}
		if err := checkPlotOptions(opts, output); err != nil {
			return err
		}
		progress := startMeter(cmd.ErrOrStderr(), "drawing")
		defer progress.stop()
		stream, faults, err := v.stream(args[0], chosen)
		if err != nil {
			return err
		}
		table, err := stream.Collect()
		if err != nil {
			return err
		}
		if !flags.Changed("over") {
			opts.Over = slices.DeleteFunc(table.Columns(), func(name string) bool { return !seedName.MatchString(name) || slices.Contains(opts.Facets, name) })
		}
		opts.Over = slices.DeleteFunc(opts.Over, func(name string) bool { return name == "" })
		groups, err := table.Group(opts.Over...)
		if err == nil {
			err = writeFile(output, func(w io.Writer) error {
				return plot.Draw(watchedWriter{cmd.Context(), w, progress}, groups, opts)
			})
		}
		if progress.stop(); err != nil {
			return err
		}
		v.noteUnfinished(cmd)
		return reportDamage(cmd, faults)
	})
	return cmd
}

// seedName matches Seed, data_seed, InitSeed and Model.Seed, but not Reseed.
var seedName = regexp.MustCompile(`(Seed|(^|[^a-zA-Z])(?i:seed))$`)

func checkPlotOptions(opts plot.Options, output string) error {
	if !slices.Contains(plot.Formats, opts.Format) {
		return usagef("%q must end in one of .%s", output, strings.Join(plot.Formats, ", ."))
	}
	within := func(inches, least float64) bool { return inches == 0 || inches >= least && inches <= 30 }
	if !within(opts.Width, 2) || !within(opts.Height, 1) {
		return usagef("--width takes 2 to 30 inches, and --height 1 to 30")
	}
	return oneOf("band", opts.Band, plot.Bands)
}
