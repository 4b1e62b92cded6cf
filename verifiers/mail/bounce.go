package mail

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/textproto"
	"strings"

	"github.com/emersion/go-message"
)

// bounces reads a delivery status notification (RFC 3464) about the mail with that token. It
// gives the reason for each recipient that has failed, and nothing for any other mail.
func bounces(raw []byte, token string) map[string]string {
	report, _ := message.Read(bytes.NewReader(raw))
	if report == nil {
		return nil
	}
	if kind, _, _ := report.Header.ContentType(); kind != "multipart/report" {
		return nil
	}
	failed, ours := map[string]string{}, false
	// A returned mail may be cut short, so what came before an error counts.
	_ = report.Walk(func(path []int, part *message.Entity, _ error) error {
		switch kind, _, _ := part.Header.ContentType(); {
		case len(path) != 1:
		case strings.HasSuffix(kind, "delivery-status"):
			readStatus(part.Body, failed)
		case kind == "message/rfc822", kind == "message/global", strings.HasSuffix(kind, "-headers"):
			returned, _ := textproto.NewReader(bufio.NewReader(part.Body)).ReadMIMEHeader()
			ours = returned.Get(KeyHeader) == token || strings.HasPrefix(returned.Get("Message-Id"), "<"+token+"@")
		}
		return nil
	})
	if !ours {
		return nil
	}
	return failed
}

func readStatus(status io.Reader, failed map[string]string) {
	blocks := textproto.NewReader(bufio.NewReader(status))
	for more := true; more; {
		block, err := blocks.ReadMIMEHeader()
		if more = err == nil; strings.EqualFold(block.Get("Action"), "failed") {
			_, address, _ := strings.Cut(cmp.Or(block.Get("Original-Recipient"), block.Get("Final-Recipient")), ";")
			failed[strings.ToLower(strings.Trim(address, " <>"))] = strings.TrimSpace(block.Get("Status") + " " + block.Get("Diagnostic-Code"))
		}
	}
}
