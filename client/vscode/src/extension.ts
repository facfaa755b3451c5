/** The commands, and what VS Code is told of. */

import * as path from "node:path";
import * as vscode from "vscode";
import { errorInEditor, FailedCommands, fixActions } from "./failures";
import { projectFolder } from "./program";
import { resume, resumeIn } from "./resume";
import { search } from "./search";
import { Sessions } from "./sessions";
import { SCHEME, Tabs } from "./tabs";
import { complain, needTrust } from "./words";

/** What a lens, a code action or the side view passes. Menus pass other things. */
interface Given {
  ref?: string;
  error?: string;
}

export function activate(context: vscode.ExtensionContext): void {
  const tabs = new Tabs();
  const sessions = new Sessions();
  const failures = new FailedCommands();
  const refresh = () => {
    sessions.refresh();
  };
  const read = async (ref?: string) => {
    if (ref) await tabs.read(ref);
  };
  // On standard input, since an error may hold a secret and arguments are public.
  const fix = (input: string) =>
    tabs.answer("Fix", ["fix", "--", "-"], { folder: projectFolder(), input });

  const commands: Record<string, (given?: Given) => unknown> = {
    search: async () => read(await search("")),
    searchSelection: async () => read(await search(selectedText())),
    read: (given) => read(given?.ref),
    why: () => why(tabs),
    fix: (given) => fix(given?.error ?? errorInEditor()),
    fixCommand: async () => fix(await failures.lastOutput()),
    resume: (given) => resume(given?.ref ?? sessionInView()),
    resumeIn: (given) => resumeIn(given?.ref ?? sessionInView()),
    refresh,
  };
  context.subscriptions.push(
    ...Object.entries(commands).map(([name, command]) =>
      // They return nothing, so whoever runs one, an agent included, is handed no history.
      vscode.commands.registerCommand(`memspace.${name}`, async (given?: Given) => {
        try {
          await command(given);
        } catch (error) {
          void complain(error);
        }
      }),
    ),
    ...failures.watch(),
    sessions.view,
    sessions.view.onDidChangeVisibility(({ visible }) => {
      if (visible) refresh();
    }),
    vscode.window.onDidChangeActiveTextEditor((editor) => {
      sessions.follow(editor?.document.uri);
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(refresh),
    vscode.workspace.onDidChangeWorkspaceFolders(refresh),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("memspace")) refresh();
    }),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, tabs),
    vscode.workspace.onDidCloseTextDocument((document) => {
      tabs.forget(document);
    }),
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, tabs),
    vscode.languages.registerCodeActionsProvider({ scheme: "file" }, fixActions, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
  );
}

async function why(tabs: Tabs): Promise<void> {
  needTrust();
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("Put the cursor in a file first.");
  const { uri, isDirty } = editor.document;
  if (isDirty) throw new Error("Save the file first: memspace reads its lines from the disk.");
  const { start, end } = editor.selection;
  const last = end.line + (end.character > 0 || end.line === start.line ? 1 : 0);
  const lines = [...new Set([start.line + 1, last])].join("-");
  const name = `Why ${path.basename(uri.fsPath)}:${lines}`;
  await tabs.answer(name, ["why", "--", `${uri.fsPath}:${lines}`], { folder: projectFolder(uri) });
}

/** Or the word at the cursor. */
function selectedText(): string {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return "";
  const { document, selection } = editor;
  const range = selection.isEmpty ? document.getWordRangeAtPosition(selection.active) : selection;
  return range ? document.getText(range).replace(/\s+/g, " ").trim() : "";
}

function sessionInView(): string | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === SCHEME && uri.query ? uri.query : undefined;
}
