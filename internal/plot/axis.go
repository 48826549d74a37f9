package plot

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	gonum "gonum.org/v1/plot"
)

// An axis maps the values from lo to hi onto the range from 0 to 1.
type axis struct {
	lo, hi float64
	log    bool
}

func newAxis(log bool) axis { return axis{math.Inf(1), math.Inf(-1), log} }

// holds reports whether a value has a place on an axis of this kind.
func (a axis) holds(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) && (!a.log || v > 0) }

func (a axis) empty() bool { return a.lo > a.hi }

func (a *axis) include(v float64) {
	if a.holds(v) {
		a.lo, a.hi = min(a.lo, v), max(a.hi, v)
	}
}

// scaled halves a linear value, so that no difference overflows.
func (a axis) scaled(v float64) float64 {
	if a.log {
		return math.Log2(max(v, 0))
	}
	return v / 2
}

func (a axis) unscaled(v float64) float64 {
	if a.log {
		return min(max(math.Exp2(v), math.SmallestNonzeroFloat64), math.MaxFloat64)
	}
	return min(max(2*v, -math.MaxFloat64), math.MaxFloat64)
}

// place is finite for any value but NaN.
func (a axis) place(v float64) float64 {
	const far = 1e6
	lo, hi := a.scaled(a.lo), a.scaled(a.hi)
	if lo == hi {
		return 0.5
	}
	return min(max((a.scaled(v)-lo)/(hi-lo), -far), far)
}

// padded leaves a margin around the values, and gives a constant some room.
func (a axis) padded() axis {
	lo, hi := a.scaled(a.lo), a.scaled(a.hi)
	size, margin := max(math.Abs(lo), math.Abs(hi)), (hi-lo)*0.04
	switch {
	case a.hi/2-a.lo/2 > max(math.Abs(a.hi)*1e-12, 1e-300):
	case a.log || size < 1e-290:
		margin = 0.5
	default:
		margin = size * 0.1
	}
	padded := axis{a.unscaled(lo - margin), a.unscaled(hi + margin), a.log}
	// Reach a power of ten that is close, as 1 is to an accuracy.
	if top := math.Pow10(int(math.Ceil(math.Log10(padded.hi)))); padded.hi > 0 && padded.holds(top) && padded.place(top) < 1.05 {
		padded.hi = max(padded.hi, top)
	}
	return padded
}

// ticks returns up to about n labelled ticks at round values. If whole is set,
// they are integers.
func (a axis) ticks(n int, whole bool) []gonum.Tick {
	if a.log {
		if ticks := a.logTicks(n); ticks != nil {
			return ticks
		}
	}
	if a.lo == a.hi {
		return []gonum.Tick{{Value: 0.5, Label: strconv.FormatFloat(a.lo, 'g', -1, 64)}}
	}
	rough := (a.hi/2 - a.lo/2) / float64(n) * 2
	if whole {
		rough = max(rough, 1)
	}
	exponent := int(math.Floor(math.Log10(rough)))
	multiple := 1
	for _, multiple = range []int{1, 2, 5, 10} {
		if float64(multiple)*math.Pow10(exponent) >= rough*0.9 {
			break
		}
	}
	if multiple == 10 {
		multiple, exponent = 1, exponent+1
	}
	step := float64(multiple) * math.Pow10(exponent)
	var ticks []gonum.Tick
	for i := range 2 * n {
		if v := (math.Ceil(a.lo/step-1e-9) + float64(i)) * step; a.holds(v) && a.place(v) <= 1+1e-9 {
			ticks = append(ticks, gonum.Tick{Value: min(max(a.place(v), 0), 1), Label: a.label(v, exponent)})
		}
	}
	return ticks
}

// label writes a multiple of ten to the exponent.
func (a axis) label(v float64, exponent int) string {
	size := max(math.Abs(a.lo), math.Abs(a.hi))
	text := strconv.FormatFloat(v, 'f', max(-exponent, 0), 64)
	switch {
	case v == 0 && (exponent >= 0 || size < 1e-3):
		return "0"
	case size >= 1e4 && size < 1e6 && exponent >= 3 && v != 0:
		text = strconv.FormatFloat(v/1e3, 'f', 0, 64) + "k"
	case size >= 1e6 && size < 1e9 && exponent >= 4:
		text = strconv.FormatFloat(v/1e6, 'f', max(6-exponent, 0), 64) + "M"
	case size >= 1e9 || size < 1e-3:
		digits, power, _ := strings.Cut(strconv.FormatFloat(v, 'e', max(int(math.Floor(math.Log10(math.Abs(v))))-exponent, 0), 64), "e")
		n, _ := strconv.Atoi(power)
		text = fmt.Sprint(digits, "e", n)
	}
	return strings.ReplaceAll(text, "-", "−")
}

// logTicks returns nil if the axis is too short for powers of ten to mark it.
func (a axis) logTicks(n int) (ticks []gonum.Tick) {
	lo, hi := math.Log2(a.lo)/math.Log2(10), math.Log2(a.hi)/math.Log2(10)
	if hi-lo < 1 {
		return nil
	}
	every := int(math.Ceil((hi - lo) / float64(n+1)))
	for power := int(math.Floor(lo)); power <= int(math.Ceil(hi)); power++ {
		for digit := 1; digit <= 9 && power%every == 0 && (digit == 1 || every == 1); digit++ {
			v := float64(digit) * math.Pow10(power)
			if v < a.lo || v > a.hi {
				continue
			}
			tick := gonum.Tick{Value: a.place(v)}
			if digit == 1 || hi-lo < 2 && (digit == 2 || digit == 5) {
				if tick.Label = fmt.Sprint(digit, "e", power); lo > -5 && hi < 5 {
					tick.Label = strconv.FormatFloat(v, 'f', max(-power, 0), 64)
				}
				tick.Label = strings.ReplaceAll(tick.Label, "-", "−")
			}
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
