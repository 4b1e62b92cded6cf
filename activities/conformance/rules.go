package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/readback/readback/task"
)

// rule is one thing that must hold. It returns an error and does not fail the
// test itself, so that the suite's own tests can show that it catches its fault.
type rule struct {
	name  string
	check func(bench) error
}

func rulesFor(traits task.Traits) []rule {
	rules := []rule{
		{"not matched before the send", notMatchedBefore},
		{"matched after the send", matchedAfter},
		{"looked up without the reply", lostReply},
		{"not matched for other arguments", otherArguments},
		{"not matched on the reply to another write", borrowedReply},
		{"a read that is cut short is not absent", cutShortRead},
		{"a send that is out of time tells the truth", lateSend},
		{"awkward text stays data", awkwardText},
	}
	switch {
	case traits.Dedup > 0 || traits.Sets:
		rules = append(rules, rule{"one effect after a resend", harmlessResend})
	case traits.Searchable && !traits.Generic:
		rules = append(rules, rule{"a second copy is a duplicate", secondCopy})
	}
	if traits.Searchable && !traits.Sets && !traits.Generic {
		rules = append(rules, rule{"not matched for another key", otherKey})
	}
	return rules
}

// findable reports whether the write claims that no reply is needed to find it.
func (b bench) findable() bool { return b.op.Traits.Searchable || b.op.Traits.Sets }

func notMatchedBefore(b bench) error {
	tr, err := b.prepare(plainText())
	if err != nil {
		return err
	}
	wrong := []task.Verdict{task.VerdictMatched, task.VerdictDuplicate}
	if b.findable() {
		// Otherwise a request that never arrived could never be sent again.
		wrong = append(wrong, task.VerdictUnreadable)
	}
	err = tr.refuse(b.t.Context(), "before the send", wrong...)
	return errors.Join(err, tr.wantEffects("after a read", 0))
}

func matchedAfter(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	if tr.observe(b.t.Context()).Ref == "" {
		return errors.New("what was found has no Ref, so the record would have no evidence")
	}
	// An effect that is found both by its Ref and by its key is still one effect.
	tr.write.Search = true
	return tr.await("with the reply and a search", task.VerdictMatched)
}

func lostReply(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	tr = tr.withoutReply()
	if !b.findable() {
		return tr.refuse(b.t.Context(), "for a write that landed and cannot be looked up,", task.VerdictAbsent)
	}
	if err := tr.await("without the reply", task.VerdictMatched); err != nil || !b.op.Traits.Money {
		return err
	}
	tr.write.Since = time.Time{}
	return tr.await("in the look-up before a first send", task.VerdictMatched)
}

func otherArguments(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	if tr.write.Args, err = b.valid("Other", tr.Other); err != nil {
		return err
	}
	return errors.Join(
		tr.refuse(b.t.Context(), "for other arguments", task.VerdictMatched),
		tr.withoutReply().refuse(b.t.Context(), "for other arguments and no reply", task.VerdictMatched),
	)
}

// borrowedReply catches a verifier that takes a reply for proof.
func borrowedReply(b bench) error {
	sent, err := b.land(plainText())
	if err != nil {
		return err
	}
	unsent, err := b.prepare(plainText())
	if err != nil {
		return err
	}
	unsent.write.Refs, unsent.write.Receipt, unsent.write.Search = sent.write.Refs, sent.write.Receipt, sent.write.Search
	return unsent.refuse(b.t.Context(), "for a write that was never sent, given the reply to another,", task.VerdictMatched)
}

// otherKey catches a search by content, which takes last week's equal effect for this one.
func otherKey(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	tr = tr.withoutReply()
	tr.write.Key = newKey()
	return tr.refuse(b.t.Context(), "for equal arguments under a key that was never sent", task.VerdictMatched)
}

// cutShortRead catches a verifier that swallows its errors, which leads to a resend.
func cutShortRead(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(b.t.Context())
	cancel()
	return errors.Join(
		tr.refuse(ctx, "when the read is cancelled", task.VerdictAbsent),
		tr.withoutReply().refuse(ctx, "when the search is cancelled", task.VerdictAbsent),
	)
}

func lateSend(b bench) error {
	tr, err := b.prepare(plainText())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(b.t.Context(), time.Now().Add(-time.Second))
	defer cancel()
	switch reply := tr.send(ctx); {
	case reply.Class.NoEffect():
		return tr.wantEffects(fmt.Sprintf("after a reply of %s", reply.Class), 0)
	case reply.Class.Success():
		return errors.New("a send whose deadline had passed went out: it could land after the write was found absent")
	default:
		return nil
	}
}

func harmlessResend(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	tr.send(b.t.Context())
	tr.write.Search = true
	err = tr.await("after a resend", task.VerdictMatched)
	return errors.Join(tr.wantEffects("after a resend", 1), err)
}

func secondCopy(b bench) error {
	tr, err := b.land(plainText())
	if err != nil {
		return err
	}
	if reply := tr.send(b.t.Context()); reply.Class.NoEffect() || tr.Effects() == 1 {
		return tr.wantEffects("after a resend that was refused", 1)
	}
	return tr.withoutReply().await("with two copies", task.VerdictDuplicate)
}

// awkwardText tries what means something to SQL, URLs, headers, shells, markup and templates.
func awkwardText(b bench) error {
	var errs []error
	for _, text := range []string{
		`it's "quoted" \ twice \\'; -- $1`,
		"a/../b?c=d&e=%2F+f#g",
		"line one\nline two\tend",
		"$(echo x) `y` $HOME * | ; --flag",
		"<b>&amp;</b> ${inputs.x} {{y}} %s",
		"naïve Ωμέγα 日本語 עברית",
		"007",
		"null",
	} {
		if _, err := b.land(text); err != nil {
			errs = append(errs, fmt.Errorf("with the text %q: %w", text, err))
		}
	}
	return errors.Join(errs...)
}
