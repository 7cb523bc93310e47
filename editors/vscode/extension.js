// Starts `jaxlint server`, and tells it which interpreter to use and whether it may run code.
const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const ANSWER = "mayRun";
const IMPORTS_JAX = /^\s*(?:import|from)\s+(?:jax|flax|haiku|equinox|optax)\b/m;

let client;
let restarts = Promise.resolve();

async function activate(context) {
  const environments = await pythonEnvironments();
  const restart = () => {
    restarts = restarts.then(() => start(context, environments)).catch(explain);
    return restarts;
  };
  let hasAsked = false;
  const ask = async () => {
    hasAsked = true;
    const answer = await vscode.window.showInformationMessage(
      "jaxlint finds most hazards by running your code on arrays with no data, " +
        "with no writes and no network. Do that in this workspace?",
      "Allow",
      "Source only",
    );
    if (answer) {
      await context.workspaceState.update(ANSWER, answer === "Allow");
      await restart();
    }
  };
  const askOnce = () => {
    const isUndecided = setting("execute") === "ask" && context.workspaceState.get(ANSWER) === undefined;
    const usesJax = (document) => document.languageId === "python" && IMPORTS_JAX.test(document.getText());
    if (vscode.workspace.isTrusted && isUndecided && !hasAsked && vscode.workspace.textDocuments.some(usesJax)) {
      ask();
    }
  };
  context.subscriptions.push(
    vscode.commands.registerCommand("jaxlint.restart", restart),
    vscode.commands.registerCommand("jaxlint.askToRun", ask),
    vscode.workspace.onDidOpenTextDocument(askOnce),
    vscode.workspace.onDidGrantWorkspaceTrust(() => restart().then(askOnce)),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("jaxlint") && restart()),
    ...(environments ? [environments.onDidChangeActiveEnvironmentPath(restart)] : []),
  );
  await restart();
  askOnce();
}

async function start(context, environments) {
  await deactivate();
  const { isTrusted, workspaceFolders } = vscode.workspace;
  const folder = workspaceFolders?.[0];
  const python = isTrusted ? setting("python") || (await selectedPython(environments, folder)) : "";
  const beside = python && path.resolve(folder?.uri.fsPath ?? ".", path.dirname(python), "jaxlint");
  const command = setting("path") || (beside && fs.existsSync(beside) ? beside : "jaxlint");
  const execute = setting("execute");
  const isAllowed = execute === "always" || (execute === "ask" && context.workspaceState.get(ANSWER));
  client = new LanguageClient(
    "jaxlint",
    { command, args: ["server"], options: { cwd: isTrusted ? folder?.uri.fsPath : context.extensionPath } },
    {
      documentSelector: [{ scheme: "file", language: "python" }],
      initializationOptions: { execute: Boolean(isTrusted && isAllowed), python },
    },
  );
  await client.start();
}

async function pythonEnvironments() {
  try {
    return (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  } catch {
    return undefined; // jaxlint can find an interpreter by itself.
  }
}

async function selectedPython(environments, folder) {
  const selected = environments?.getActiveEnvironmentPath(folder?.uri);
  const resolved = selected && (await environments.resolveEnvironment(selected));
  return resolved?.executable.uri?.fsPath ?? "";
}

function setting(name) {
  return vscode.workspace.getConfiguration("jaxlint").get(name);
}

function explain(error) {
  vscode.window.showErrorMessage(
    `jaxlint could not start (${error?.message ?? error}). Install it, or set jaxlint.path.`,
  );
}

async function deactivate() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) {
    await running.dispose();
  }
}

module.exports = { activate, deactivate };
