package settings

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/readback/readback/task"
)

const minCodecToken = 16

var slackUserID = regexp.MustCompile(`^[UW][A-Z0-9]{2,}$`)

// checker gathers the mistakes that lie in values, not in their shape.
type checker struct{ problems task.Problems }

func (k *checker) require(holds bool, key, message, suggestion string) {
	if !holds {
		k.problems = append(k.problems, task.Problem{Field: key, Message: message, Suggestion: suggestion})
	}
}

func (k *checker) oneOf(key, value string, among ...string) {
	k.require(slices.Contains(among, value), key, "is not known", suggest(value, among))
}

func (c Config) check() task.Problems {
	k := new(checker)
	scheme, _, isURL := strings.Cut(c.Ledger, "://")
	k.require((!isURL || scheme == "postgres" || scheme == "postgresql") && (isURL || passwords(c.Ledger) == nil),
		"ledger", "must be a file's path or a postgres:// URL", "")
	k.oneOf("log.format", c.Log.Format, "text", "json")
	k.oneOf("log.level", c.Log.Level, "debug", "info", "warn", "error")
	k.require(c.Listen == "" || isHostPort(c.Listen), "listen", "must be host:port", "write it like 127.0.0.1:9464")
	k.require(c.Worker.Concurrency >= 4, "worker.concurrency", "must be 4 or more", "")
	k.require(c.Worker.CachedTasks >= 2, "worker.cached_tasks", "must be 2 or more", "")
	if c.Codec.Token != "" {
		k.require(len(c.Codec.Token) >= minCodecToken, "codec.token", fmt.Sprintf("must have %d characters or more", minCodecToken), "make one with `openssl rand -hex 24`")
		k.require(c.Listen != "", "codec.token", "the codec endpoint needs an address", "set listen")
	}
	for i, origin := range c.Codec.Origins {
		u, err := url.Parse(origin)
		k.require(err == nil && u.Host != "" && origin == u.Scheme+"://"+u.Host, fmt.Sprintf("codec.origins[%d]", i),
			"must be a scheme and a host, with no path", "write it like http://localhost:8233")
	}
	k.approvers(c.Approvers)
	k.verifiedGates(c.Policy, c.Approvers)
	return k.problems
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func (k *checker) approvers(approvers map[string]Approver) {
	clicker := map[string]string{}
	for _, name := range task.SortedKeys(approvers) {
		approver, key := approvers[name], "approvers."+format.Subfield("", name)
		k.require(len(approver.SSHKeys) > 0 || approver.SlackUser != "", key, "has no way to prove who they are", "add ssh_keys or slack_user")
		for i, line := range approver.SSHKeys {
			_, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(line))
			k.require(err == nil && len(rest) == 0, fmt.Sprintf("%s.ssh_keys[%d]", key, i), "must be one SSH public key", "paste the line of a .pub file, such as ~/.ssh/id_ed25519.pub")
		}
		if user := approver.SlackUser; user != "" {
			k.require(slackUserID.MatchString(user), key+".slack_user", "must be a member ID such as U012AB3CD, not a name", "use Copy member ID in the person's Slack profile")
			k.require(clicker[user] == "", key+".slack_user", "is also that of "+clicker[user]+", so a click would not say who answered", "")
			clicker[user] = name
		}
	}
}

// verifiedGates finds rules that someone they name could never pass.
func (k *checker) verifiedGates(policy task.Policy, approvers map[string]Approver) {
	for i, rule := range policy {
		if rule.Approve == nil || rule.Approve.Proof != task.ProofVerified {
			continue
		}
		key := fmt.Sprintf("policy[%d].approve", i)
		k.require(len(approvers) > 0 || len(rule.Approve.By) > 0, key+".proof", "nobody can give verified proof", "add approvers")
		for j, name := range rule.Approve.By {
			_, known := approvers[name]
			k.require(known, fmt.Sprintf("%s.by[%d]", key, j), name+" cannot give verified proof", "add them to approvers")
		}
	}
}
