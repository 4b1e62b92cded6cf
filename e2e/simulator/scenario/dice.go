package scenario

import "pgregory.net/rapid"

// dice draws evenly, where rapid's own integers favour small ones. Every draw
// shrinks towards the plainest choice: no, or the first of a list.
type dice struct{ t *rapid.T }

const sides = 64

var bit = rapid.Bool()

func (d *dice) roll() (n int) {
	for range 6 {
		if n *= 2; bit.Draw(d.t, "") {
			n++
		}
	}
	return n
}

// below draws a number from 0 to n-1.
func (d *dice) below(n int) int { return d.roll() * n / sides }

func (d *dice) chance(percent int) bool { return (sides-d.roll())*100 <= percent*sides }

func oneOf[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

// repeat calls draw from least to most times, so that rapid can take any one call out.
func (d *dice) repeat(least, most int, draw func()) {
	rapid.SliceOfN(rapid.Custom(func(t *rapid.T) struct{} {
		defer func(outer *rapid.T) { d.t = outer }(d.t)
		d.t = t
		draw()
		return struct{}{}
	}), least, most).Draw(d.t, "")
}
