// Lists a server's tools with the TypeScript MCP SDK, and makes one call three
// times: twice at once, and again afterwards.
//
// node mcp-client.cjs SDK_DIR TOOL ARGUMENTS (URL | COMMAND...)
const [sdk, name, args, target, ...rest] = process.argv.slice(2);
const load = require("node:module").createRequire(sdk + "/package.json");
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = load("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main() {
  const patience = { timeout: 200_000 };
  const headers = { Authorization: "Bearer " + process.env.READBACK_MCP_TOKEN };
  const client = new Client({ name: "readback-test", version: "1" });
  await client.connect(
    target.startsWith("http://")
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
      : new StdioClientTransport({ command: target, args: rest, env: process.env }),
    patience,
  );
  const { tools } = await client.listTools();
  const call = () => client.callTool({ name, arguments: JSON.parse(args) }, undefined, patience);
  const results = await Promise.all([call(), call()]);
  results.push(await call());
  console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), results }));
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
