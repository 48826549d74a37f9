package plot

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"krum"
)

// fitAxes makes the axes hold every line and band, but for a job that diverges.
func (f *figure) fitAxes(groups []krum.Group) error {
	f.x, f.y = newAxis(f.LogX), newAxis(f.LogY)
	var jobs []extent
	for _, g := range groups {
		for _, s := range g.Stats {
			if f.x.include(s.Step); f.x.holds(s.Step) {
				lo, hi := f.band(s)
				f.y.include(s.Mean)
				f.y.include(lo)
				f.y.include(hi)
			}
		}
		for _, s := range g.Series {
			if e := f.extentOf(s); !e.empty() {
				jobs = append(jobs, e)
			}
		}
	}
	switch {
	case f.x.empty():
		return errors.New("there is nothing to draw: a log axis needs steps above zero")
	case f.y.empty() && f.LogY:
		return errors.New("there is nothing to draw: a log axis needs finite values above zero")
	case f.y.empty():
		return errors.New("there is nothing to draw: every value is NaN or infinite")
	}
	if sound, clipped := soundRange(jobs, f.LogY); clipped {
		if sound.lo = max(sound.lo, min(f.y.lo, sound.hi)); sound.hi > f.y.hi && f.y.hi > sound.lo {
			sound.hi = f.y.hi
		}
		f.y = sound
	}
	f.y = f.y.padded()
	if f.YMin != nil {
		f.y.lo = *f.YMin
	}
	if f.YMax != nil {
		f.y.hi = *f.YMax
	}
	if !f.y.holds(f.y.lo) || !f.y.holds(f.y.hi) || f.y.scaled(f.y.lo) >= f.y.scaled(f.y.hi) {
		return fmt.Errorf("the y axis cannot run from %g to %g", f.y.lo, f.y.hi)
	}
	return nil
}

// An extent is the range of one job's values, and the first of them.
type extent struct {
	axis
	first float64
}

func (f *figure) extentOf(s krum.Series) extent {
	e := extent{axis: newAxis(f.LogY)}
	for i := range s.Len() {
		if e.empty() {
			e.first = s.Float(i)
		}
		if f.x.holds(s.Step(i)) {
			e.include(s.Float(i))
		}
	}
	return e
}

func (e extent) peak() float64 { return max(math.Abs(e.lo), math.Abs(e.hi)) }

// soundRange returns the range of the jobs, without the side on which any has
// diverged: begun among the others, then gone far beyond the typical one.
func soundRange(jobs []extent, log bool) (sound axis, clipped bool) {
	// A log axis has room for much more before the others are flattened.
	factor := 20.0
	if log {
		factor = 1e6
	}
	limit := factor * typicalPeak(jobs)
	sound = newAxis(log)
	for _, e := range jobs {
		sound.include(e.first)
		for _, v := range []float64{e.lo, e.hi} {
			if math.Abs(v) > limit && math.Abs(e.first) < limit/4 && limit > 0 {
				clipped = true
			} else {
				sound.include(v)
			}
		}
	}
	return sound, clipped
}

// typicalPeak is the median of the jobs' greatest magnitudes. Jobs that have
// grown a millionfold past some other do not count, since they may be the majority.
func typicalPeak(jobs []extent) float64 {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(e extent) bool { return e.peak() == 0 })
	if len(jobs) == 0 {
		return 0
	}
	slices.SortFunc(jobs, func(a, b extent) int { return cmp.Compare(a.peak(), b.peak()) })
	least := jobs[0].peak()
	jobs = slices.DeleteFunc(jobs, func(e extent) bool { return e.first != 0 && e.peak() > 1e6*max(least, math.Abs(e.first)) })
	return jobs[(len(jobs)-1)/2].peak()
}
