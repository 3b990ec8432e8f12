// Answers each line of its input, a simulation, with a line that holds iam-simulate's verdict.
import { createInterface } from "node:readline";
import { runSimulation } from "@cloud-copilot/iam-simulate";

for await (const line of createInterface({ input: process.stdin })) {
  const { errors, overallResult, result, results } = await runSimulation(JSON.parse(line), {});
  const ignored = (results ?? [result]).flatMap((one) => one?.ignoredContextKeys ?? []);
  console.log(JSON.stringify({ errors, verdict: overallResult, ignored }));
}
