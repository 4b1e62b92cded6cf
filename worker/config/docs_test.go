package config_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSettingsInTheDocsLoad(t *testing.T) {
	t.Parallel()
	variables := env{
		"LEDGER_URL": "postgres://db.invalid/ledger", "ORDERS_URL": "postgres://db.invalid/orders", "ORDERS_READONLY_URL": "postgres://db.invalid/orders",
		"CRM_TOKEN": "crm", "SLACK_BOT_TOKEN": "xoxb-1", "STRIPE_API_KEY": "sk_test_1", "CODEC_TOKEN": strings.Repeat("c", 16),
	}
	for _, page := range []string{"settings.md", "deployment.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(text, -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			build(t, load(t, string(block[1]), variables))
		}
	}
}
