// Starts a named task with Temporal's TypeScript SDK, and prints its record.
import { createRequire } from "node:module";

const [sdk, address, namespace, taskQueue, workflowId] = process.argv.slice(2);
const { Client, Connection } = createRequire(import.meta.url)(sdk);
const connection = await Connection.connect({ address });
const record = await new Client({ connection, namespace }).workflow.execute("AgentTask", {
  taskQueue,
  workflowId,
  args: [{ use: "refund", inputs: { payment: "pi_123", amount: 700 } }],
});
console.log(JSON.stringify(record));
await connection.close();
