package task

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that is written as a string: 90s, 4h, 7d, 1d12h.
type Duration time.Duration

const day = 24 * time.Hour

// MaxDuration bounds every duration in a task.
const MaxDuration = Duration(3650 * day)

// ParseDuration reads what [time.ParseDuration] reads, after an optional number of days.
func ParseDuration(s string) (Duration, error) {
	bad := fmt.Errorf("%q is not a duration from 0s to %s; write it like 90s, 4h or 7d", s, MaxDuration)
	var total time.Duration
	days, rest, hasDays := strings.Cut(s, "d")
	if hasDays {
		n, err := strconv.ParseUint(days, 10, 16)
		if err != nil {
			return 0, bad
		}
		total = time.Duration(n) * day
	} else {
		rest = s
	}
	if rest != "" || !hasDays {
		d, err := time.ParseDuration(rest)
		if err != nil || d < 0 || d > MaxDuration.Std() {
			return 0, bad
		}
		total += d
	}
	if total > MaxDuration.Std() {
		return 0, bad
	}
	return Duration(total), nil
}

// Std returns d as a [time.Duration].
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String returns the shortest spelling that [ParseDuration] reads back.
func (d Duration) String() string {
	if d > 0 && d.Std()%day == 0 {
		return fmt.Sprintf("%dd", d.Std()/day)
	}
	s := d.Std().String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}
