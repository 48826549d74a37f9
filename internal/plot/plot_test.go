package plot

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krum"
	"krum/fs"
)

type run struct {
	Name string
	Rate float64
	Seed uint64
}

type curve func(r run, step int) float64

// groupsOf records a curve for each run and seed, and groups over the seeds.
func groupsOf(t *testing.T, runs []run, seeds uint64, steps int, value curve) []krum.Group {
	t.Helper()
	store, err := krum.OpenFS(fs.Memory())
	if err != nil {
		t.Fatal(err)
	}
	var grid []run
	for _, r := range runs {
		for r.Seed = range seeds {
			grid = append(grid, r)
		}
	}
	sweep, err := krum.Run(t.Context(), store, func(ctx context.Context, r run) error {
		loss := krum.NewMetric[float64](ctx, "loss")
		for step := range steps {
			loss.Push(step, value(r, step))
		}
		return nil
	}, grid, &krum.Options{Version: "1"})
	if err != nil {
		t.Fatal(err)
	}
	table, err := sweep.Collect("loss")
	if err != nil {
		t.Fatal(err)
	}
	groups, err := table.Group("Seed")
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func rates(values ...float64) (runs []run) {
	for _, v := range values {
		runs = append(runs, run{Rate: v})
	}
	return runs
}

// decay falls from about 2.2 towards 0.2.
func decay(r run, step int) float64 {
	noise := rand.New(rand.NewPCG(r.Seed, uint64(step))).Float64()
	return 0.1 + 2*math.Exp(-r.Rate*float64(step)) + 0.04*float64(r.Seed) + 0.06*noise
}

// render draws a figure, and keeps it for "go test -artifacts".
func render(t *testing.T, groups []krum.Group, opts Options) (*figure, []byte) {
	t.Helper()
	opts.XLabel, opts.YLabel, opts.Over = "step", "loss", []string{"Seed"}
	if opts.Band == "" {
		opts.Band = bandRange
	}
	if opts.Format == "" {
		opts.Format = "svg"
	}
	f, err := newFigure(groups, opts)
	var out bytes.Buffer
	if err == nil {
		err = f.write(&out)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(t.ArtifactDir(), "figure."+opts.Format), out.Bytes(), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	if opts.Format == "svg" {
		textsOf(t, out.Bytes())
	}
	return f, out.Bytes()
}

// textsOf checks that an SVG is well formed, with finite coordinates, and returns its labels.
func textsOf(t *testing.T, svg []byte) (texts []string) {
	t.Helper()
	for dec := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return texts
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			if text := strings.TrimSpace(string(token)); text != "" {
				texts = append(texts, text)
			}
		case xml.StartElement:
			if tag := fmt.Sprint(token.Attr); !slices.Contains([]string{"svg", "g", "path", "text"}, token.Name.Local) ||
				strings.Contains(tag, "NaN") || strings.Contains(tag, "Inf") {
				t.Fatalf("the SVG has %v", token)
			}
		}
	}
}

func wantTexts(t *testing.T, svg []byte, want ...string) {
	t.Helper()
	all := strings.Join(textsOf(t, svg), " ")
	for _, text := range want {
		if !strings.Contains(all, text) {
			t.Errorf("%q is missing from %q", text, all)
		}
	}
}

func wantRange(t *testing.T, a axis, lo, hi float64) {
	t.Helper()
	if slack := (hi - lo) / 8; a.lo > lo || a.hi < hi || a.lo < lo-slack || a.hi > hi+slack {
		t.Errorf("the axis runs from %g to %g, want about %g to %g", a.lo, a.hi, lo, hi)
	}
}

func TestALineAndABandForEachSetting(t *testing.T) {
	f, svg := render(t, groupsOf(t, rates(0.01, 0.03, 0.1), 3, 100, decay), Options{})
	wantTexts(t, svg, "Rate", "0.03", "Mean of 3 jobs over Seed, shaded from lowest to highest.")
	if !slices.Equal(f.legend.header, []string{"Rate"}) || len(f.panels[0].lines) != 3 {
		t.Fatalf("the legend has %q, for %d lines", f.legend.header, len(f.panels[0].lines))
	}
	for _, l := range f.panels[0].lines {
		for i, p := range l.mean[0] {
			if s := l.band[0][i]; s.x != p.x || s.lo >= p.y || s.hi <= p.y {
				t.Fatalf("the band %v is not around %v", s, p)
			}
		}
	}
}

func TestBandOfOneDeviation(t *testing.T) {
	groups := groupsOf(t, rates(1), 2, 5, func(r run, _ int) float64 { return 10 * float64(r.Seed) })
	f, _ := render(t, groups, Options{Band: bandDeviation})
	wantRange(t, f.y, 5-math.Sqrt(50), 5+math.Sqrt(50))
	if f, _ = render(t, groups, Options{Band: bandNone}); f.panels[0].lines[0].band != nil {
		t.Error("there is a band")
	}
}

func TestADivergedJobLeavesTheOthersReadable(t *testing.T) {
	for name, diverges := range map[string]func(run) bool{
		"one seed":     func(r run) bool { return r.Rate == 0.1 && r.Seed == 1 },
		"the majority": func(r run) bool { return r.Rate > 0.01 },
	} {
		t.Run(name, func(t *testing.T) {
			groups := groupsOf(t, rates(0.01, 0.03, 0.1), 3, 200, func(r run, step int) float64 {
				if diverges(r) && step > 150 {
					return math.NaN()
				} else if diverges(r) {
					return decay(r, step) + math.Pow(1.5, float64(step-60))
				}
				return decay(r, step)
			})
			f, svg := render(t, groups, Options{})
			if f.y.hi > 2.5 || f.y.hi < 2.2 || f.y.lo > 0.4 {
				t.Errorf("the axis runs from %g to %g", f.y.lo, f.y.hi)
			}
			if l := f.panels[0].lines[2]; l.exit == nil || l.exit.y != 1 || l.firstNaN == nil || f.panels[0].lines[0].exit != nil {
				t.Errorf("the diverged line has the marks %v and %v", l.exit, l.firstNaN)
			}
			wantTexts(t, svg, "leaves the axis", "first NaN")
		})
	}
}

func TestSoundLinesAreNeverCut(t *testing.T) {
	for name, c := range map[string]struct {
		value  curve
		lo, hi float64
	}{
		"all grow":       {func(r run, step int) float64 { return r.Rate * float64(step*step) }, 0, 3 * 99 * 99},
		"one is stuck":   {func(r run, step int) float64 { return min(r.Rate-0.9999, 1) * float64(step) / 99 }, 0, 1},
		"other scales":   {func(r run, _ int) float64 { return math.Pow(1000, r.Rate) }, 1000, 1e9},
		"all start high": {func(r run, step int) float64 { return 1e6 / math.Pow(float64(step+1), r.Rate) }, 1.1, 1e6},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := render(t, groupsOf(t, rates(1, 2, 3), 1, 100, c.value), Options{})
			wantRange(t, f.y, c.lo, c.hi)
		})
	}
}

func TestNaNBreaksALine(t *testing.T) {
	f, _ := render(t, groupsOf(t, rates(0.05), 1, 60, func(r run, step int) float64 {
		if step/10 == 2 || step == 58 {
			return math.NaN()
		}
		return decay(r, step)
	}), Options{})
	var lengths []int
	for _, piece := range f.panels[0].lines[0].mean {
		lengths = append(lengths, len(piece))
	}
	if !slices.Equal(lengths, []int{20, 28, 1}) {
		t.Errorf("the pieces have %v points", lengths)
	}
}

func TestFiftyLinesEachHaveTheirOwnStyle(t *testing.T) {
	shapes := map[string]func(i int) run{
		"numbers": func(i int) run { return run{Rate: float64(i+1) / 500} },
		"names":   func(i int) run { return run{Name: fmt.Sprint("model-", i), Rate: float64(i+1) / 500} },
		"grid":    func(i int) run { return run{Name: fmt.Sprint("model-", i/10), Rate: float64(i%10+1) / 50} },
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			var runs []run
			for i := range 50 {
				runs = append(runs, shape(i))
			}
			f, svg := render(t, groupsOf(t, runs, 2, 60, func(r run, step int) float64 {
				return decay(r, step) * (1 + float64(append([]byte("0"), r.Name...)[len(r.Name)]-'0')/10)
			}), Options{})
			seen := map[style]bool{}
			for i, l := range f.panels[0].lines {
				seen[l.style] = true
				wantTexts(t, svg, fmt.Sprint(runs[i].Rate))
			}
			if len(seen) != 50 {
				t.Errorf("%d styles", len(seen))
			}
		})
	}
}

func TestAMillionPointsKeepTheirSpikeInASmallFile(t *testing.T) {
	stats := make([]krum.Stat, 1_000_000)
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range stats {
		v := math.Exp(-float64(i)/2e5) + rng.Float64()/20
		stats[i] = krum.Stat{Step: float64(i), Mean: v, Min: v - 0.1, Max: v + 0.1, Count: 2}
	}
	stats[777_777].Mean = 2
	f, svg := render(t, []krum.Group{{Stats: stats}}, Options{})
	if len(svg) > 100<<10 {
		t.Errorf("the file has %d bytes", len(svg))
	}
	if !slices.Contains(f.panels[0].lines[0].mean[0], point{f.x.place(777_777), f.y.place(2)}) {
		t.Error("the spike is gone")
	}
	wantTexts(t, svg, "200k")
}

func TestFacetsShareStylesOnALogAxis(t *testing.T) {
	var runs []run
	for _, name := range []string{"adam", "sgd", "lion", "rmsprop"} {
		runs = append(runs, run{Name: name, Rate: 0.05}, run{Name: name, Rate: 0.1})
	}
	f, svg := render(t, groupsOf(t, runs[1:], 2, 100, func(r run, step int) float64 {
		return math.Exp(-r.Rate*float64(step)) * float64(int(1+r.Seed)*min(step, 1))
	}), Options{Facets: []string{"Name"}, LogY: true, Title: "Optimisers"})
	wantTexts(t, svg, "Name = adam", "Name = rmsprop", "Optimisers", "zero or less", "0.01")
	if len(f.panels) != 4 || f.panels[0].lines[0].style != f.panels[3].lines[1].style {
		t.Errorf("%d panels, or one rate in two styles", len(f.panels))
	}
}

func TestOneStepSetsTheSettingsSideBySide(t *testing.T) {
	f, _ := render(t, groupsOf(t, rates(1, 2, 3, 4), 3, 1, func(r run, _ int) float64 { return r.Rate + float64(r.Seed) }), Options{})
	for i, l := range f.panels[0].lines {
		if want := (float64(i) + 0.5) / 4; l.mean[0][0].x != want || l.band[0][0].x != want {
			t.Errorf("line %d is at %v", i, l.mean)
		}
	}
}

func TestLabelsStayTextInEveryFormat(t *testing.T) {
	names := []string{"</text><script>alert(1)</script>", "a\x1b[31m\nb\x00\uffff", "σ déjà 損失", strings.Repeat("long ", 150), `(\) & "$x$"`}
	var runs []run
	for _, name := range names {
		runs = append(runs, run{Name: name, Rate: 0.05})
	}
	groups := groupsOf(t, runs, 2, 30, func(r run, step int) float64 { return decay(r, step) - float64(len(r.Name)%7)/3 })
	_, svg := render(t, groups, Options{Title: "\x07<b>"})
	wantTexts(t, svg, names[0], `"a\x1b[31m\nb\x00\uffff"`, names[2], "…", names[4], `"\a<b>"`)
	if _, pdf := render(t, groups, Options{Format: "pdf"}); !bytes.HasPrefix(pdf, []byte("%PDF-")) {
		t.Errorf("the PDF starts with %.20q", pdf)
	}
	_, picture := render(t, groups, Options{Format: "png", Width: 3})
	if config, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil || config.Width != 900 {
		t.Errorf("the PNG is %d wide: %v", config.Width, err)
	}
}

func TestExtremeValuesGetReadableTicks(t *testing.T) {
	for _, values := range [][]float64{
		{0, 0}, {5, 5}, {-3, -3}, {1, 1 + 1e-9}, {1, 1 + 3e-16}, {1e-300, 3e-300}, {5e-324, 1e-323}, {1e9, 7e12},
		{-math.MaxFloat64, math.MaxFloat64}, {1e-300, 1e300}, {1, math.Inf(1), 2, math.Inf(-1)}, {2, 9}, {1e6, 1e6 + 3},
	} {
		groups := groupsOf(t, rates(1), 2, len(values), func(_ run, step int) float64 { return values[step] })
		for _, log := range []bool{false, values[0] > 1e-310} {
			f, _ := render(t, groups, Options{LogY: log})
			var labels []string
			for _, tick := range f.y.ticks(6, false) {
				if !tick.IsMinor() {
					labels = append(labels, tick.Label)
				}
			}
			if len(slices.Compact(slices.Clone(labels))) != len(labels) || len(labels) < 2 || len(labels) > 10 ||
				slices.ContainsFunc(labels, func(s string) bool { return len(s) > 16 }) {
				t.Errorf("%v, log %v: the ticks are %q", values, log, labels)
			}
		}
	}
}

func TestWhatCannotBeDrawnIsAnError(t *testing.T) {
	constant := func(v float64, steps int) []krum.Group {
		return groupsOf(t, rates(1), 1, steps, func(run, int) float64 { return v })
	}
	for want, err := range map[string]error{
		"no rows":                 Draw(io.Discard, constant(1, 0), Options{}),
		"every value is NaN":      Draw(io.Discard, constant(math.NaN(), 3), Options{}),
		"values above zero":       Draw(io.Discard, constant(-1, 3), Options{LogY: true}),
		"steps above zero":        Draw(io.Discard, constant(1, 1), Options{LogX: true}),
		"cannot run from 5":       Draw(io.Discard, constant(1, 3), Options{YMin: new(5.0)}),
		`there are "Name", "Rate`: Draw(io.Discard, constant(1, 3), Options{Facets: []string{"Nam"}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
