package claims

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/task"
)

var (
	clockPattern = regexp.MustCompile(`t?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:([ap])\.?m\.?)? ?(z|utc|gmt)? ?(?:([-+]\d\d?):?(\d\d)?(?: [a-z]{3,4}$)?)?`)
	// zoneName is how JavaScript names the zone after its offset, in the browser's language.
	zoneName    = regexp.MustCompile(`(\d ?(?:gmt|utc)?[-+]\d\d:?\d\d) \([^()]*\)$`)
	datePart    = regexp.MustCompile(`\d+(?:st|nd|rd|th)?|\pL+`)
	plainNumber = regexp.MustCompile(`^\d+([.,]\d+)?$`)
	fillers     = []string{"at", "of", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	months      = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
)

// readTime takes the time of day out of a cell, and reads what is left as a
// date. A zone's name such as EST is refused, since several zones share it.
func readTime(text string, zone *time.Location) (r readings) {
	if len(text) > 200 {
		return r
	}
	if at, ok := machineTime(text, zone); ok {
		return readings{timeValue(at), timeValue(at)}
	}
	text = zoneName.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(text)), " "), "$1")
	clock := make([]string, clockPattern.NumSubexp()+1)
	if found := clockPattern.FindStringSubmatch(text); found != nil {
		clock, text = found, strings.Replace(text, found[0], " ", 1)
	}
	hour, minute, second, nanos := atoi(clock[1]), atoi(clock[2]), atoi(clock[3]), atoi((clock[4] + "000000000")[:9])
	if hour > 23 || minute > 59 || second > 59 || clock[5] != "" && hour > 12 {
		return r
	}
	if clock[5] != "" {
		hour = hour%12 + 12*strings.Index("ap", clock[5])
	}
	if clock[6] != "" || clock[7] != "" {
		zone = time.FixedZone("", atoi(clock[7])*3600+atoi(cmp.Or(clock[7], "+")[:1]+clock[8])*60)
	}
	for i, d := range dates(text) {
		if at := time.Date(d.year, time.Month(d.month), d.day, hour, minute, second, nanos, zone); at.Day() == d.day && int(at.Month()) == d.month {
			r[i] = timeValue(at)
		}
	}
	return r
}

func timeValue(at time.Time) task.Value {
	if at.Year() < 1970 || at.Year() > 2200 {
		return task.Value{}
	}
	return task.ValueOf(at.UTC())
}

// machineTime reads the forms that leave no doubt.
func machineTime(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "20060102T150405Z0700", "20060102T150405", "20060102150405", "20060102"} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil && at.Year() >= 1970 {
			return at, true
		}
	}
	if !plainNumber.MatchString(text) {
		return time.Time{}, false
	}
	whole, fraction, _ := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
	switch len(whole) {
	case 5: // A spreadsheet's count of days.
		part, _ := strconv.ParseFloat("0."+fraction+"0", 64)
		return time.Date(1899, 12, 30+atoi(whole), 0, 0, int(math.Round(part*86400)), 0, zone), true
	case 10, 13, 16, 19: // Seconds to nanoseconds since 1970.
		return time.Unix(int64(atoi(whole[:10])), int64(atoi((whole[10:] + fraction + "000000000")[:9]))), true
	default:
		return time.Time{}, false
	}
}

type date struct{ year, month, day int }

// dates reads a date with the day first, and with the month first.
func dates(text string) [2]date {
	var numbers []string
	month := 0
	for _, part := range datePart.FindAllString(text, -1) {
		named := func(name string) bool { return part == name || len(part) >= 3 && strings.HasPrefix(name, part) }
		if digits := strings.TrimRight(part, "stndrh"); atoi(digits) > 0 || strings.HasPrefix(digits, "0") {
			numbers = append(numbers, digits)
		} else if at := slices.IndexFunc(months, named); at >= 0 && month == 0 {
			month = at + 1
		} else if !slices.ContainsFunc(fillers, named) {
			return [2]date{}
		}
	}
	var d date
	switch {
	case month > 0 && len(numbers) == 2 && len(numbers[0]) == 4:
		d = date{atoi(numbers[0]), month, atoi(numbers[1])}
	case month > 0 && len(numbers) == 2:
		d = date{year(numbers[1]), month, atoi(numbers[0])}
	case month > 0 || len(numbers) != 3:
	case len(numbers[0]) == 4:
		d = date{atoi(numbers[0]), atoi(numbers[1]), atoi(numbers[2])}
	default:
		d = date{year(numbers[2]), atoi(numbers[1]), atoi(numbers[0])}
		if !strings.Contains(text, ".") || d.month > 12 { // With dots, the day comes first.
			return [2]date{d, {d.year, d.day, d.month}}
		}
	}
	return [2]date{d, d}
}

func year(digits string) int {
	if len(digits) == 2 {
		return 2000 + atoi(digits)
	}
	return atoi(digits)
}

// atoi gives 0 for a part that is missing.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
