package mail

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// Session is the part of an IMAP client that cannot add, move or delete a mail.
type Session interface {
	List(ref, pattern string, options *imap.ListOptions) *imapclient.ListCommand
	Select(mailbox string, options *imap.SelectOptions) *imapclient.SelectCommand
	UIDSearch(criteria *imap.SearchCriteria, options *imap.SearchOptions) *imapclient.SearchCommand
	Fetch(numbers imap.NumSet, options *imap.FetchOptions) *imapclient.FetchCommand
	Close() error
}

// Account signs in. The session's commands fail once the context has ended.
type Account func(ctx context.Context) (Session, error)

const (
	inbox = "INBOX"
	// maxHits bounds the mails of one folder that are read for one write.
	maxHits = 2 * MaxRecipients
)

// search returns the start of each mail that fits, up to size bytes.
func search(session Session, folder string, criteria *imap.SearchCriteria, size int64) (mails [][]byte, err error) {
	if _, err := session.Select(folder, &imap.SelectOptions{ReadOnly: true}).Wait(); err != nil {
		return nil, fmt.Errorf("opening the folder %s: %w", folder, err)
	}
	hits, err := session.UIDSearch(criteria, nil).Wait()
	if err != nil {
		return nil, fmt.Errorf("searching %s: %w", folder, err)
	}
	uids := hits.AllUIDs()
	if len(uids) > maxHits {
		return nil, evidence.Errorf(evidence.Invalid, evidence.CodeIncomplete, "%d mails in %s mention this one, and the limit is %d", len(uids), folder, maxHits)
	}
	section := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: size}}
	for _, uid := range uids {
		fetched, err := session.Fetch(imap.UIDSetNum(uid), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{section}}).Collect()
		if err != nil {
			return nil, fmt.Errorf("reading from %s: %w", folder, err)
		}
		at := slices.IndexFunc(fetched, func(m *imapclient.FetchMessageBuffer) bool { return len(m.BodySection) == 1 })
		if at < 0 {
			return nil, fmt.Errorf("a mail left %s while it was being read", folder)
		}
		mails = append(mails, fetched[at].BodySection[0].Bytes)
	}
	return mails, nil
}

// copiesIn finds the mail with that token. In an inbox, only one that a server has delivered counts.
func copiesIn(session Session, folder, token string) (copies []stored, err error) {
	header := func(name string) imap.SearchCriteria {
		return imap.SearchCriteria{Header: []imap.SearchCriteriaHeaderField{{Key: name, Value: token}}}
	}
	mails, err := search(session, folder, &imap.SearchCriteria{Or: [][2]imap.SearchCriteria{{header(KeyHeader), header("Message-ID")}}}, task.MaxObservedSize)
	for _, raw := range mails {
		// A search matches any part of a header.
		found, unreadable := parse(raw)
		if found.token != token && !strings.HasPrefix(found.id, token+"@") || strings.EqualFold(folder, inbox) && !found.received {
			continue
		} else if unreadable != nil {
			return nil, fmt.Errorf("the copy in %s cannot be read: %w", folder, unreadable)
		}
		copies = append(copies, found)
	}
	return copies, err
}

// sentFolder is the one that the server marks as such, or empty.
func sentFolder(session Session) (string, error) {
	folders, err := session.List("", "*", nil).Collect()
	for _, folder := range folders {
		if slices.Contains(folder.Attrs, imap.MailboxAttrSent) {
			return folder.Mailbox, err
		}
	}
	if err == nil {
		err = evidence.Errorf(evidence.Denied, string(task.CodeNotConfigured), "the server marks no folder as Sent; set sent_folder, or copy_to_self")
	}
	return "", err
}
