/** Finds and runs memspace. Nothing that a workspace holds may decide what is run. */

import { execFile } from "node:child_process";
import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

export class MissingProgram extends Error {}

export interface Call {
  /** The project. In an untrusted workspace it is not entered, since memspace runs git there. */
  folder?: string;
  input?: string;
  signal?: AbortSignal;
}

export interface Printed {
  out: string;
  warnings: string;
}

const LARGEST_OUTPUT = 256 * 2 ** 20;

export function run(words: string[], call: Call = {}): Promise<Printed> {
  // Agents' variables stay: an editor that an agent started sees only what that agent may.
  const env: NodeJS.ProcessEnv = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(PATH|MEMSPACE_LINE)$/i.test(name)),
  );
  env.PATH = safePath().join(path.delimiter);
  env.NoDefaultCurrentDirectoryInExePath = "1";
  env.PYTHONIOENCODING = "utf-8";
  const cwd = (vscode.workspace.isTrusted ? call.folder : undefined) ?? homedir();
  const options = { cwd, env, signal: call.signal, maxBuffer: LARGEST_OUTPUT, windowsHide: true };
  return new Promise((resolve, reject) => {
    const child = execFile(memspace(), words, options, (error, out, said) => {
      const warnings = said.trim();
      if (!error) resolve({ out, warnings });
      // An exit status's own message would repeat the arguments.
      else if (typeof error.code === "string") reject(new Error(error.message));
      else reject(new Error(warnings || "memspace ended without an answer. Try again."));
    });
    child.stdin?.on("error", () => undefined); // it ended early, which the callback reports
    child.stdin?.end(call.input);
  });
}

export async function ask<T>(command: string, words: string[], call: Call): Promise<T> {
  return JSON.parse((await run([command, "--json", ...words], call)).out) as T;
}

/** The workspace folder of the file in view, or else the first. */
export function projectFolder(file = vscode.window.activeTextEditor?.document.uri) {
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  return folder?.uri.scheme === "file" ? folder.uri.fsPath : localFolders()[0];
}

export function localFolders(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => uri.fsPath);
}

export function onPath(name: string): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return safePath()
    .map((folder) => path.join(folder, file))
    .find((each) => isProgram(each) && !isInWorkspace(each));
}

function memspace(): string {
  const setting = vscode.workspace.getConfiguration("memspace").inspect<string>("path");
  const chosen = setting?.globalValue?.replace(/^~(?=[/\\])/, homedir);
  if (chosen) {
    if (path.isAbsolute(chosen) && isProgram(chosen)) return chosen;
    throw new MissingProgram(
      `memspace.path is ${chosen}, which is not the full path of a program. Correct or clear it.`,
    );
  }
  const found = onPath("memspace");
  if (found) return found;
  const where = vscode.env.remoteName ? "the remote machine" : "this machine";
  throw new MissingProgram(
    `memspace was not found on ${where}. Install it there (pipx install . in its checkout), ` +
      "or give its full path in the setting memspace.path.",
  );
}

function safePath(): string[] {
  // pipx and uv install there, and an editor started from the desktop often lacks it.
  const usual = path.join(homedir(), ".local", "bin");
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), usual];
  return folders.filter((folder) => path.isAbsolute(folder) && !isInWorkspace(folder));
}

/** A window on the whole home folder is no project: the user's own programs are in it. */
function isInWorkspace(file: string): boolean {
  const projects = localFolders().filter((folder) => !holds(folder, homedir()));
  return projects.some((folder) => holds(folder, file));
}

function holds(folder: string, file: string): boolean {
  return [path.relative(folder, file), path.relative(real(folder), real(file))].some(
    (way) => way.split(path.sep)[0] !== ".." && !path.isAbsolute(way),
  );
}

function real(file: string): string {
  try {
    return realpathSync(file);
  } catch {
    return file;
  }
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
