package salesforce

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// BatchSize is the number of records on a page of a query.
const BatchSize = 200

type cursor struct {
	rest  []Record
	total int
}

// The SOQL that is understood: SELECT a, b FROM Object [WHERE a = literal].
var (
	selection = regexp.MustCompile(`(?i)^\s*SELECT\s+([\w\s,]+?)\s+FROM\s+(\w+)(?:\s+WHERE\s+(\w+)\s*=\s*(?:'((?:[^'\\\n]|\\.)*)'|([\d.]+)))?\s*$`)
	unquoter  = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

func (s *Server) query(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	parts := selection.FindStringSubmatch(r.URL.Query().Get("q"))
	if parts == nil || objectNamed(parts[2]) == "" {
		refuse(w, http.StatusBadRequest, "MALFORMED_QUERY", "The stand-in knows only SELECT fields FROM Account|Contact [WHERE field = value]")
		return
	}
	object, wanted := objectNamed(parts[2]), unquoter.Replace(parts[4])+parts[5]
	columns := strings.Fields(strings.ReplaceAll(parts[1], ",", " "))
	for _, name := range slices.Concat(columns, strings.Fields(parts[3])) {
		if _, known := fieldNamed(object, name); !known {
			refuse(w, http.StatusBadRequest, "INVALID_FIELD", "No such column '"+name+"'")
			return
		}
	}
	filter, filtered := fieldNamed(object, parts[3])
	records := []Record{}
	for _, each := range s.rows {
		shown := each.shown()
		if each.object != object || shown == nil || filtered && !strings.EqualFold(fmt.Sprint(shown[filter.Name]), wanted) {
			continue
		}
		record := Record{"attributes": map[string]string{"type": object}}
		for _, name := range columns {
			f, _ := fieldNamed(object, name)
			record[f.Name] = shown[f.Name]
		}
		records = append(records, record)
	}
	s.page(w, r, cursor{rest: records, total: len(records)})
}

func (s *Server) queryMore(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	at, open := s.cursors[r.PathValue("cursor")]
	if !open {
		refuse(w, http.StatusBadRequest, "INVALID_QUERY_LOCATOR", "invalid query locator")
		return
	}
	delete(s.cursors, r.PathValue("cursor"))
	s.page(w, r, at)
}

func (s *Server) page(w http.ResponseWriter, r *http.Request, at cursor) {
	n := min(BatchSize, len(at.rest))
	body := map[string]any{"totalSize": at.total, "done": n == len(at.rest), "records": at.rest[:n]}
	if n < len(at.rest) {
		name := "01g" + rand.Text()
		s.cursors[name] = cursor{rest: at.rest[n:], total: at.total}
		body["nextRecordsUrl"] = "/services/data/" + r.PathValue("version") + "/query/" + name
	}
	answer(w, http.StatusOK, body)
}
