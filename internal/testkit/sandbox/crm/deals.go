package crm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// Deal is one version of a deal.
type Deal struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Amount int64  `json:"amount"`
	// Key is the idempotency key of the request that made this version, if any.
	Key string `json:"key"`

	lag fault.Lag
}

type history struct {
	versions []Deal
	// afterRead holds what a colleague adds after each of the next reads.
	afterRead []int64
}

func (h *history) latest() Deal { return h.versions[len(h.versions)-1] }

// visible is the history up to the first version that reads do not show yet.
func (h *history) visible() []Deal {
	if hidden := slices.IndexFunc(h.versions, func(d Deal) bool { return d.lag.Hidden() }); hidden >= 0 {
		return h.versions[:hidden]
	}
	return h.versions
}

func (h *history) add(amount int64) {
	deal := h.latest()
	h.versions = append(h.versions, Deal{ID: deal.ID, Name: deal.Name, Amount: deal.Amount + amount})
}

func etag(version int) string { return fmt.Sprintf(`"v%d"`, version) }

// AddDeal stores a new deal.
func (s *Server) AddDeal(deal Deal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deals[deal.ID] = &history{versions: []Deal{deal}}
}

// Versions returns every version of a deal, oldest first.
func (s *Server) Versions(id string) []Deal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.deals[id].versions)
}

// Deal returns a deal as it stands.
func (s *Server) Deal(id string) Deal {
	versions := s.Versions(id)
	return versions[len(versions)-1]
}

// Edit adds to a deal's amount, as a colleague would.
func (s *Server) Edit(id string, add int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deals[id].add(add)
}

// EditAfterRead makes one edit just after each of the deal's next reads, which
// leaves the reader with a stale version.
func (s *Server) EditAfterRead(id string, adds ...int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deals[id].afterRead = append(s.deals[id].afterRead, adds...)
}

func (s *Server) allDeals() map[string][]Deal {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string][]Deal{}
	for id, deal := range s.deals {
		all[id] = slices.Clone(deal.versions)
	}
	return all
}

func (s *Server) findDeal(w http.ResponseWriter, r *http.Request) *history {
	deal := s.deals[r.PathValue("id")]
	if deal == nil {
		refuse(w, http.StatusNotFound, "no_such_deal")
	}
	return deal
}

func (s *Server) getDeal(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	deal := s.findDeal(w, r)
	if deal == nil {
		return
	}
	versions := deal.visible()
	w.Header().Set("ETag", etag(len(versions)))
	answer(w, http.StatusOK, versions[len(versions)-1])
	if len(deal.afterRead) > 0 {
		deal.add(deal.afterRead[0])
		deal.afterRead = deal.afterRead[1:]
	}
}

func (s *Server) listChanges(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	if deal, key := s.findDeal(w, r), r.URL.Query().Get("key"); deal != nil {
		page(w, r, slices.DeleteFunc(slices.Clone(deal.visible()), func(d Deal) bool { return key != "" && d.Key != key }))
	}
}

func (s *Server) updateDeal(w http.ResponseWriter, r *http.Request, e fault.Effect) {
	deal := s.findDeal(w, r)
	if deal == nil {
		return
	}
	if version := r.Header.Get("If-Match"); version != "" && version != etag(len(deal.versions)) {
		refuse(w, http.StatusPreconditionFailed, "stale_version")
		return
	}
	next := deal.latest()
	if !decode(w, r, &next) {
		return
	}
	if next.Amount < 0 {
		refuse(w, http.StatusUnprocessableEntity, "negative_amount")
		return
	}
	next.ID, next.Key, next.lag = r.PathValue("id"), keyOf(r), e.Lag
	w.Header().Set("ETag", etag(len(deal.versions)+1))
	answer(w, http.StatusOK, next)

	next.Name = cmp.Or(e.Alter["name"], next.Name)
	if altered, err := strconv.ParseInt(e.Alter["amount"], 10, 64); err == nil {
		next.Amount = altered
	}
	if !e.Discard {
		deal.versions = append(deal.versions, next)
	}
}
