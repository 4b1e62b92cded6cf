package terminal

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

// Is reports whether a reader or a writer is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Printer writes lines: in colour on a terminal, unless NO_COLOR is set.
// It is for one goroutine at a time.
type Printer struct {
	out    io.Writer
	screen *os.File // Set if out can be redrawn.
	colour bool
	live   int // The number of lines that Redraw left.
	err    error
}

// NewPrinter returns a printer for out.
func NewPrinter(out io.Writer) *Printer {
	p := &Printer{out: out}
	if file, ok := out.(*os.File); ok && Is(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file) {
		p.screen, p.colour = file, os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Printf prints one line, formatted by [Sprintf].
func (p *Printer) Printf(format string, args ...any) { p.Print(Sprintf(format, args...)) }

// Print prints lines that stay, in the place of those from [Printer.Redraw].
func (p *Printer) Print(lines ...Text) { p.write(p.erase() + p.render(lines)) }

// Live reports whether [Printer.Redraw] shows anything.
func (p *Printer) Live() bool { return p.screen != nil }

// Redraw shows lines until the next call, as many of the last as fit the screen.
func (p *Printer) Redraw(lines ...Text) {
	if !p.Live() {
		return
	}
	width, height, err := term.GetSize(int(p.screen.Fd()))
	if err != nil || height < 2 || width < 2 {
		width, height = 80, 24
	}
	lines = slices.Clone(lines[max(0, len(lines)-height+1):])
	for i, line := range lines {
		lines[i] = line.cut(width)
	}
	// A line that wrapped, because a character is wider than thought, would not be erased.
	p.write(p.erase() + "\x1b[?7l" + p.render(lines) + "\x1b[?7h")
	p.live = len(lines)
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

func (p *Printer) erase() string {
	lines := p.live
	if lines == 0 {
		return ""
	}
	p.live = 0
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", lines)
}

func (p *Printer) render(lines []Text) string {
	var out strings.Builder
	for _, line := range lines {
		if p.colour {
			out.WriteString(string(line))
		} else {
			out.WriteString(line.unstyled())
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func (p *Printer) write(text string) {
	if text != "" && p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}
