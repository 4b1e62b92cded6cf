package activities_test

import (
	"crypto/rand"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/conformance"
	"github.com/readback/readback/internal/testkit/sandbox/slack"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/task"
)

func countWhere[T any](all []T, holds func(T) bool) int {
	return len(slices.DeleteFunc(all, func(each T) bool { return !holds(each) }))
}

func TestFilesConform(t *testing.T) {
	b, root := newFileBench(t)
	conformance.Run(t, conformance.Suite{Connection: b.connection, Fixtures: map[string]conformance.Fixture{
		"write": func(_ *testing.T, text string) conformance.Case {
			path := rand.Text() + "/nested/file"
			return conformance.Case{
				Args: vendorArgs{"path": path, "content": text}, Other: vendorArgs{"path": path, "content": text + "\n"},
				Effects: func() int {
					if content, err := os.ReadFile(filepath.Join(root, path)); err != nil || string(content) != text {
						return 0
					}
					return 1
				},
			}
		},
	}})
}

func TestSlackConforms(t *testing.T) {
	b := newSlackBench(t)
	newChannel := func() string {
		name := "#" + strings.ToLower(rand.Text())
		b.Slack.AddChannel(name)
		return name
	}
	showing := func(channel, text string) func() int {
		return func() int {
			return countWhere(b.Slack.Messages(channel), func(m slack.Message) bool { return slices.Contains(blockTexts(t, m), text) })
		}
	}
	conformance.Run(t, conformance.Suite{Connection: b.connection, Settle: time.Millisecond, Fixtures: map[string]conformance.Fixture{
		"post": func(_ *testing.T, text string) conformance.Case {
			channel := newChannel()
			return conformance.Case{
				Args: vendorArgs{"channel": channel, "text": text}, Other: vendorArgs{"channel": channel, "text": text + "!"},
				Effects: func() int {
					return countWhere(b.Slack.Messages(channel), func(m slack.Message) bool { return html.UnescapeString(m.Text) == text })
				},
			}
		},
		"ask": func(_ *testing.T, text string) conformance.Case {
			ask := newAsk(newChannel(), text)
			other := ask
			other.Shown = task.ValueOf(vendorArgs{"args": vendorArgs{"amount": 2501}})
			return conformance.Case{Args: ask, Other: other, Effects: showing(ask.Channel, text)}
		},
		"answered": func(t *testing.T, text string) conformance.Case {
			ask := newAsk(newChannel(), "Refund?")
			require.Equal(t, task.ReplyAccepted, b.send("slack.ask", rand.Text(), ask).Class)
			ts := b.Slack.Messages(ask.Channel)[0].TS
			return conformance.Case{
				Args: task.AnsweredArgs{AskArgs: ask, TS: ts, Outcome: text}, Other: task.AnsweredArgs{AskArgs: ask, TS: ts, Outcome: "Rejected"},
				Effects: showing(ask.Channel, text),
			}
		},
	}})
}

func TestStripeConforms(t *testing.T) {
	b := newStripeBench(t)
	conformance.Run(t, conformance.Suite{Connection: b.connection, Settle: time.Millisecond, Fixtures: map[string]conformance.Fixture{
		"charge": func(_ *testing.T, text string) conformance.Case {
			customer := "cus_" + rand.Text()
			b.Stripe.AddCustomer(customer)
			args := func(amount int) vendorArgs {
				return chargeArgs(vendorArgs{"amount": amount, "customer": customer, "description": text, "metadata": vendorArgs{"note": text}})
			}
			return conformance.Case{Args: args(2500), Other: args(2501), Effects: func() int {
				return countWhere(b.Stripe.Charges(customer), func(o stripe.Object) bool { return o.Metadata["note"] == text })
			}}
		},
		"refund": func(_ *testing.T, text string) conformance.Case {
			payment := b.Stripe.AddPayment(stripe.Object{})
			args := func(amount int) vendorArgs {
				return refundArgs(vendorArgs{"amount": amount, "payment_intent": payment, "metadata": vendorArgs{"note": text}})
			}
			return conformance.Case{Args: args(2500), Other: args(2501), Effects: func() int {
				return countWhere(b.Stripe.Refunds(payment), func(o stripe.Object) bool { return o.Metadata["note"] == text })
			}}
		},
	}})
}
