package file

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// EncodeLike returns the content in the encoding of a file: with its byte order
// mark, if it has one, and otherwise as plain UTF-8.
func (w Write) EncodeLike(file io.ReaderAt) ([]byte, error) {
	head := make([]byte, 4)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	marked := []byte("\uFEFF" + strings.TrimPrefix(w.Content, "\uFEFF"))
	switch start := string(head[:n]); {
	case strings.HasPrefix(start, "\uFEFF"):
		return marked, nil
	case strings.HasPrefix(start, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes(marked)
	case strings.HasPrefix(start, "\xff\xfe") && start != "\xff\xfe\x00\x00": // That is UTF-32.
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes(marked)
	}
	return []byte(w.Content), nil
}
