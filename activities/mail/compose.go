package mail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message/mail"

	readside "github.com/readback/readback/verifiers/mail"
)

// compose writes a valid message out, and lists where it goes.
func compose(from *mail.Address, m readside.Message, token string) (text []byte, recipients []string, err error) {
	var header mail.Header
	header.SetDate(time.Now())
	header.SetAddressList("From", []*mail.Address{from})
	for name, list := range map[string][]string{"To": m.To, "Cc": m.Cc} {
		addresses, err := readside.ParseAddresses(list...)
		if err != nil {
			return nil, nil, err
		}
		header.SetAddressList(name, addresses)
		for _, address := range addresses {
			recipients = append(recipients, address.Address)
		}
	}
	slices.Sort(recipients)
	if header.SetSubject(m.Subject); strings.Contains(m.Subject, "=?") {
		header.Set("Subject", encodedWords(m.Subject))
	}
	header.SetMessageID(token + from.Address[strings.LastIndex(from.Address, "@"):])
	header.Set(readside.KeyHeader, token)

	var out bytes.Buffer
	if len(m.Attachments) == 0 {
		header.SetContentType("text/plain", utf8Charset)
		part, err := mail.CreateSingleInlineWriter(&out, header)
		err = fill(part, err, []byte(m.Body))
		return out.Bytes(), recipients, err
	}
	parts, err := mail.CreateWriter(&out, header)
	if err != nil {
		return nil, nil, err
	}
	var inline mail.InlineHeader
	inline.SetContentType("text/plain", utf8Charset)
	part, err := parts.CreateSingleInline(inline)
	errs := []error{fill(part, err, []byte(m.Body))}
	for _, a := range m.Attachments {
		errs = append(errs, attach(parts, a))
	}
	err = errors.Join(append(errs, parts.Close())...)
	return out.Bytes(), recipients, err
}

var utf8Charset = map[string]string{"charset": "utf-8"}

func attach(parts *mail.Writer, a readside.Attachment) error {
	var header mail.AttachmentHeader
	if header.Set("Content-Type", cmp.Or(a.Type, "application/octet-stream")); a.Type == "" && a.Base64 == "" {
		header.SetContentType("text/plain", utf8Charset)
	}
	header.SetFilename(a.Name)
	data, err := a.Content()
	if err != nil {
		return err
	}
	part, err := parts.CreateAttachment(header)
	return fill(part, err, data)
}

func fill(part io.WriteCloser, unopened error, data []byte) error {
	if unopened != nil {
		return unopened
	}
	_, err := part.Write(data)
	return errors.Join(err, part.Close())
}

// encodedWords encodes text that a reader would otherwise decode. The library leaves all ASCII as it is.
func encodedWords(text string) string {
	var words []string
	for piece := range slices.Chunk([]rune(text), 11) {
		words = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(string(piece)))+"?=")
	}
	return strings.Join(words, " ")
}
