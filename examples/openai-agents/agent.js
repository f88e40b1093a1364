// Gives a task to an agent of OpenAI's framework, in a sandbox over the server's project, and prints
// the patch. The framework's own E2B integration does all of the work inside.
//
//     npm install
//     export OPENAI_API_KEY=... E2B_API_URL=... E2B_SANDBOX_URL=... E2B_API_KEY=...  # docs/e2b.md
//     node agent.js /path/to/project 'Fix the failing test' >fix.patch

import { run } from "@openai/agents";
import { E2BSandboxClient } from "@openai/agents-extensions/sandbox/e2b";
import { Manifest, SandboxAgent } from "@openai/agents/sandbox";

const [root, task] = process.argv.slice(2);
if (!task) {
  console.error("usage: node agent.js PROJECT TASK (PROJECT is the server's base, from /)");
  process.exit(2);
}

// A sandbox has the project at its own path, so the manifest has nothing to upload.
const manifest = new Manifest({ root });
const session = await new E2BSandboxClient({ timeout: 3600 }).create({ manifest });

const agent = new SandboxAgent({
  name: "Engineer",
  instructions: "Do the task in the project, and check your work by running it.",
});
const result = await run(agent, task, { sandbox: { session }, maxTurns: 50 });
console.error(result.finalOutput);

// E2B has no diff, so this call is sbx's own. The project itself is untouched.
const { E2B_API_URL, E2B_API_KEY } = process.env;
const reply = await fetch(`${E2B_API_URL}/api/sandboxes/${session.state.sandboxId}/diff`, {
  headers: { Authorization: `Bearer ${E2B_API_KEY}` },
});
if (!reply.ok) throw new Error(await reply.text());
process.stdout.write(await reply.bytes());

// After a failure above, the sandbox stays until its timeout, and its work then goes to the trash.
await session.close();
