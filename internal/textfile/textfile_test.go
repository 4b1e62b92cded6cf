package textfile_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/readback/readback/internal/textfile"
)

func TestEveryEncodingAndLineEndingGivesTheSameText(t *testing.T) {
	t.Parallel()
	// It is longer than the buffers, so that a \r\n falls across two of them.
	want := strings.Repeat("é 😀 \ufffd\n\nx\n", 1500)
	want = "a" + want
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "UTF-8 BOM": unicode.UTF8BOM,
		"UTF-16LE BOM": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE BOM": unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-32LE BOM": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "UTF-32BE BOM": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			data, err := saved.NewEncoder().String(strings.ReplaceAll(want, "\n", ending))
			require.NoError(t, err)
			whole, err := textfile.Decode([]byte(data))
			require.NoError(t, err)
			assert.Equal(t, want, whole, "%s %q", name, ending)
			streamed, err := io.ReadAll(textfile.NewReader(iotest.OneByteReader(strings.NewReader(data))))
			require.NoError(t, err)
			assert.Equal(t, want, string(streamed), "%s %q, a byte at a time", name, ending)
		}
	}
}

func TestShortFiles(t *testing.T) {
	t.Parallel()
	for data, want := range map[string]string{"": "", "a": "a", "\r": "\n", "\xef\xbb\xbf": "", "\xff\xfe": ""} {
		got, err := textfile.Decode([]byte(data))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestALegacyCodePageIsNeverGuessed(t *testing.T) {
	t.Parallel()
	const data = "ok\r\nZo\xeb\r\n"
	_, err := textfile.Decode([]byte(data))
	assert.Equal(t, &textfile.Error{Line: 2, Column: 3, Byte: 0xEB}, err)

	streamed, err := io.ReadAll(textfile.NewReader(strings.NewReader(data)))
	require.NoError(t, err)
	assert.Equal(t, "ok\nZo\xeb\n", string(streamed))
}

func TestAFailedReadIsReported(t *testing.T) {
	t.Parallel()
	broken := errors.New("disk")
	for _, before := range []string{"", "some text"} {
		_, err := io.ReadAll(textfile.NewReader(io.MultiReader(strings.NewReader(before), iotest.ErrReader(broken))))
		assert.ErrorIs(t, err, broken)
	}
}
