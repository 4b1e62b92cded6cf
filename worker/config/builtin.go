package config

// The types of connection and the model providers that every stock worker has.
import (
	_ "github.com/readback/readback/activities/command"      // type: commands
	_ "github.com/readback/readback/activities/file"         // type: files
	_ "github.com/readback/readback/activities/http"         // type: http
	_ "github.com/readback/readback/activities/mail"         // type: mail
	_ "github.com/readback/readback/activities/mcp"          // type: mcp
	_ "github.com/readback/readback/activities/postgres"     // type: postgres
	_ "github.com/readback/readback/activities/salesforce"   // type: salesforce
	_ "github.com/readback/readback/activities/slack"        // type: slack
	_ "github.com/readback/readback/activities/sqs"          // type: sqs
	_ "github.com/readback/readback/activities/stripe"       // type: stripe
	_ "github.com/readback/readback/worker/models/anthropic" // provider: anthropic
	_ "github.com/readback/readback/worker/models/openai"    // provider: openai
)
