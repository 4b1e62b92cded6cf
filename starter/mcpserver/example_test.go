package mcpserver_test

import (
	"context"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/activities/connector"
	fileconnector "github.com/readback/readback/activities/file"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/starter/mcpserver"
)

// This needs a server and a worker with the same connection: `readback dev` is both.
func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()
	catalog, err := connector.NewRegistry(fileconnector.New("file", fileconnector.Config{Root: "."}))
	if err != nil {
		log.Print(err)
		return
	}
	server, err := mcpserver.New(c, mcpserver.Options{Catalog: catalog, Operations: []string{"file.*"}})
	if err == nil {
		err = server.Run(ctx, &mcp.StdioTransport{})
	}
	log.Print(err)
}
