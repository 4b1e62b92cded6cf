package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/worker/config"
)

// service is what these tests read of `docker-compose config`. They need no Docker engine.
type service struct {
	Image       string
	Build       struct{ Target string }
	Restart     string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
	StopGracePeriod string `json:"stop_grace_period"`
}

func services(t *testing.T, flags ...string) map[string]service {
	t.Helper()
	compose := testenv.Tool(t, "docker-compose", "micromamba install -c conda-forge docker-compose")
	cmd := exec.CommandContext(t.Context(), compose, append(flags, "config", "--format", "json")...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = testenv.Root(t), []string{"HOME=" + t.TempDir()}, &complaints
	out, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	assert.Empty(t, complaints.String())
	var project struct{ Services map[string]service }
	require.NoError(t, json.Unmarshal(out, &project))
	return project.Services
}

func TestServicesArePinnedCheckedAndOnLoopback(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile(filepath.Join(testenv.Root(t), "Dockerfile"))
	require.NoError(t, err)
	all := services(t, "--env-file", os.DevNull, "--profile", "*")
	require.Contains(t, all, "grafana")
	for name, s := range all {
		if s.Image == "" {
			assert.Contains(t, string(dockerfile), " AS "+s.Build.Target+"\n", name)
		} else {
			assert.Regexp(t, `:v?\d+\.\d+`, s.Image, name)
		}
		if job := strings.HasPrefix(s.Restart, "on-failure"); !job {
			assert.NotEmpty(t, s.Healthcheck.Test, name)
		}
		for _, port := range s.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range s.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				assert.NoError(t, err, name)
			}
		}
	}
	assert.Empty(t, all["worker"].Ports[0].Published, "replicas cannot share a port")

	module, err := os.ReadFile(filepath.Join(testenv.Root(t), "go.mod"))
	require.NoError(t, err)
	_, image, _ := strings.Cut(string(dockerfile), " golang:")
	version, _, _ := strings.Cut(image, "-")
	assert.Contains(t, string(module), "\ngo "+version+"\n", "the image builds with the module's Go")
}

func TestTheWorkersSettingsLoad(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, services(t, "--env-file", os.DevNull), "sandbox")
	all := services(t, "--env-file", "deploy/sandbox.env")
	require.Contains(t, all, "sandbox")
	worker := all["worker"]

	settings, err := config.Load("readback.yaml", func(name string) string { return worker.Environment[name] })
	require.NoError(t, err)
	built, err := settings.Build(t.Context())
	require.NoError(t, err)
	require.NoError(t, built.Close())
	assert.Len(t, built.Connections, 3)
	assert.Equal(t, "http://localhost:"+all["inbox"].Ports[0].Published, settings.Inbox.URL)
	assert.Equal(t, worker.Environment, all["inbox"].Environment, "the inbox has the workers' ledger and settings")
	grace, err := time.ParseDuration(worker.StopGracePeriod)
	require.NoError(t, err)
	assert.Greater(t, grace, settings.Worker.ShutdownGrace.Std())
}

func TestAWorkerGetsTokensFromItsOwnFileAndFromDotEnv(t *testing.T) {
	t.Parallel()
	project := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(project, "deploy"), os.DirFS(".")))
	require.NoError(t, os.WriteFile(filepath.Join(project, "deploy", "worker.env"), []byte("READBACK_ENCRYPTION_KEYS=own\nSLACK_BOT_TOKEN=own\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".env"), []byte("SLACK_BOT_TOKEN=shared\n"), 0o600))
	env := services(t, "--file", "docker-compose.yml", "--project-directory", project)["worker"].Environment
	assert.Equal(t, "own", env["READBACK_ENCRYPTION_KEYS"])
	assert.Equal(t, "shared", env["SLACK_BOT_TOKEN"])
}

func TestTheSandboxTakesTheTokensOfItsProfile(t *testing.T) {
	t.Parallel()
	env := services(t, "--env-file", "deploy/sandbox.env")["worker"].Environment
	address := testenv.Start(t, testenv.Command(testenv.Binary(t, "./deploy/sandbox"), nil, "-listen", "127.0.0.1:0")).WaitFor(`listening on (\S+)\n`)[1]
	settings, err := config.Load("", func(name string) string {
		if !strings.HasPrefix(name, "SLACK_") && !strings.HasPrefix(name, "STRIPE_") {
			return ""
		}
		return strings.Replace(env[name], "sandbox:8090", address, 1)
	})
	require.NoError(t, err)
	built, err := settings.Build(t.Context())
	require.NoError(t, err)
	require.Len(t, built.Connections, 2)
	for _, connection := range built.Connections {
		assert.NoError(t, connection.Check(t.Context()), connection.Name)
	}
}

func TestSetupPreparesANamespaceAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "temporal", "micromamba install -c conda-forge temporalio-cli")
	server := testenv.Temporal(t)
	for range 2 {
		setup := testenv.Start(t, testenv.Command("sh", append(server.Env(), "TEMPORAL_NAMESPACE=composed"), "temporal/setup.sh", "namespace"))
		require.Zero(t, setup.Wait())
	}
	testenv.Await(t, "the search attributes", func() error {
		_, err := server.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{
			Namespace: "composed", Query: "ReadbackStatus = 'failed' AND ReadbackNeedsHuman = true",
		})
		return err
	})
}

func TestTheWorkerCarriesTheTimeZonesThatItsImageLacks(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./worker/embedded")
	list.Dir = testenv.Root(t)
	linked, err := list.Output()
	require.NoError(t, err)
	assert.Contains(t, strings.Fields(string(linked)), "time/tzdata")
}
