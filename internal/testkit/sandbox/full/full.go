// Package full is the sandbox with every stand-in, and the settings that the examples need.
package full

import (
	_ "embed"
	"os"
	"path/filepath"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/crm"
	"github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/internal/testkit/sandbox/salesforce"
	"github.com/readback/readback/internal/testkit/sandbox/service"
)

// Sandbox is a running sandbox and its stand-ins.
type Sandbox struct {
	*sandbox.Sandbox
	CRM        *crm.Server
	Model      *model.Server
	Salesforce *salesforce.Server
	Service    *service.Server
	// Files is the root of the connection file, which Service publishes.
	Files string
}

// Start serves the stand-ins on a loopback port, and keeps files below dir. Port 0 picks a free one.
func Start(port int, dir string) (*Sandbox, error) {
	files, err := filepath.Abs(filepath.Join(dir, "files"))
	if err == nil {
		err = os.MkdirAll(files, 0o750)
	}
	if err != nil {
		return nil, err
	}
	box, err := sandbox.Start(port)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		Sandbox: box, Files: files,
		CRM: crm.Mount(box), Model: model.Mount(box), Salesforce: salesforce.Mount(box), Service: service.Mount(box, files),
	}
	// The deal of examples/crm-update, with the colleague who gets in first.
	s.CRM.AddDeal(crm.Deal{ID: "42", Name: "Acme renewal", Amount: 1000})
	s.CRM.EditAfterRead("42", 500)
	return s, nil
}

//go:embed readback.yaml
var settings string

// Settings returns a readback.yaml whose variables are those of Env.
func (*Sandbox) Settings() []byte { return []byte(settings) }
