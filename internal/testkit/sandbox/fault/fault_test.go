package fault_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

const (
	op      = "notes.add"
	dropped = 0 // the status of a request whose connection was dropped
)

// notes is the smallest stand-in: it stores one form value per request.
type notes struct {
	fault.Set
	url string

	mu     sync.Mutex
	values []string
	lag    fault.Lag
}

func start(t *testing.T) *notes {
	t.Parallel()
	n := &notes{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.Serve(w, r, fault.Endpoint{Op: op, Handle: n.add})
	}))
	t.Cleanup(server.Close)
	t.Cleanup(n.Clear)
	n.url = server.URL
	return n
}

func (n *notes) add(w http.ResponseWriter, r *http.Request, e fault.Effect) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !e.Discard {
		n.values, n.lag = append(n.values, cmp.Or(e.Alter["v"], r.FormValue("v"))), e.Lag
	}
	w.WriteHeader(http.StatusCreated)
}

func (n *notes) stored() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.values
}

func (n *notes) post(v string) int {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.PostForm(n.url, url.Values{"v": {v}})
	if err != nil {
		return dropped
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		spec   fault.Spec
		status int
		stored []string
	}{
		{fault.Spec{Kind: fault.LostReply}, dropped, []string{"a"}},
		{fault.Spec{Kind: fault.LostRequest}, dropped, nil},
		{fault.Spec{Kind: fault.NoEffect}, 201, nil},
		{fault.Spec{Kind: fault.NoEffect, Status: 500}, 500, nil},
		{fault.Spec{Kind: fault.ErrorAfterCommit}, 500, []string{"a"}},
		{fault.Spec{Kind: fault.Throttle}, 429, nil},
		{fault.Spec{Kind: fault.Status, Status: 401}, 401, nil},
		{fault.Spec{Kind: fault.Hold, Delay: time.Millisecond}, 201, []string{"a"}},
		{fault.Spec{Kind: fault.AlterField, Field: "v", Value: "b"}, 201, []string{"b"}},
	} {
		t.Run(string(c.spec.Kind), func(t *testing.T) {
			n := start(t)
			c.spec.Op = op
			f := n.Add(c.spec)
			assert.Equal(t, c.status, n.post("a"))
			assert.Equal(t, c.stored, n.stored())
			assert.Equal(t, 201, n.post("again"), "a fault fires once by default")
			assert.Equal(t, 1, f.Fired())
		})
	}
}

func TestLateCommitWaitsForRelease(t *testing.T) {
	n := start(t)
	f := n.Add(fault.Spec{Kind: fault.LateCommit, Op: op})
	require.Equal(t, dropped, n.post("late"))
	require.Equal(t, 201, n.post("early"))
	f.Release()
	<-f.Committed()
	assert.Equal(t, []string{"early", "late"}, n.stored())
}

func TestHolds(t *testing.T) {
	for kind, storedWhileHeld := range map[fault.Kind]int{fault.Hold: 0, fault.HoldReply: 1} {
		t.Run(string(kind), func(t *testing.T) {
			n := start(t)
			f := n.Add(fault.Spec{Kind: kind, Op: op})
			status := make(chan int, 1)
			go func() { status <- n.post("a") }()
			<-f.Arrived()
			assert.Len(t, n.stored(), storedWhileHeld)
			assert.Empty(t, status)
			f.Release()
			assert.Equal(t, 201, <-status)
			assert.Len(t, n.stored(), 1)
		})
	}
}

func TestFaultsRunInOrderAndLagWaitsForACommit(t *testing.T) {
	n := start(t)
	lag := n.Add(fault.Spec{Kind: fault.ReadLag, Op: op})
	n.Add(fault.Spec{Kind: fault.Status, Status: 401, Op: op})
	n.Add(fault.Spec{Kind: fault.LostReply, Op: op})
	assert.Equal(t, 401, n.post("a"))
	assert.Zero(t, lag.Fired())
	assert.Equal(t, dropped, n.post("a"))
	require.Len(t, n.stored(), 1)
	assert.True(t, n.lag.Hidden())
	lag.Release()
	assert.False(t, n.lag.Hidden())
}

func TestAim(t *testing.T) {
	n := start(t)
	other := n.Add(fault.Spec{Kind: fault.Throttle, Op: "notes.list"})
	f := n.Add(fault.Spec{Kind: fault.Throttle, Op: "notes.*", Contains: "t/1 x", Skip: 1, Times: fault.Forever})
	assert.Equal(t, []int{201, 201, 429, 429}, []int{n.post("t/2 x"), n.post("t/1 x"), n.post("t/1 x"), n.post("t/1 x")})
	f.Clear()
	assert.Equal(t, 201, n.post("t/1 x"))
	assert.Equal(t, 2, f.Fired())
	assert.Zero(t, other.Fired())
	assert.Equal(t, 4, n.Requests(op, "t/1 x"))
	assert.Equal(t, 5, n.Requests("*", ""))
}

func TestBadSpecs(t *testing.T) {
	for want, spec := range map[string]fault.Spec{
		"kind":     {Kind: "lost", Op: op},
		"op":       {Kind: fault.Hold},
		"status":   {Kind: fault.Status, Op: op},
		"field":    {Kind: fault.AlterField, Op: op},
		"negative": {Kind: fault.Hold, Op: op, Delay: -1},
	} {
		assert.ErrorContains(t, spec.Validate(), want)
	}
}
