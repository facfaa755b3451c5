/** What is told to the user. Recorded text never becomes a link or an icon. */

import * as vscode from "vscode";
import { MissingProgram } from "./program";

export interface Device {
  name: string;
  state: string;
  as_of?: string;
  note?: string;
}

/** The devices that did not answer, or not in full. */
export function silence(devices: Device[]): string {
  return devices
    .filter(({ state, note }) => state !== "live" || note)
    .map(({ name, state, as_of, note }) => {
      return `${name}: ${state}${as_of ? ` as of ${when(as_of)}` : ""}${note ? ` (${note})` : ""}`;
    })
    .join("; ");
}

export function when(time?: string | null): string {
  const style = { dateStyle: "medium", timeStyle: "short" } as const;
  return time ? new Date(time).toLocaleString(vscode.env.language, style) : "";
}

export function facts(...each: string[]): string {
  return each.filter(Boolean).join(" · ");
}

/** For a quick pick, which would draw `$(name)` as an icon. */
export function label(text: string): string {
  return text.replace(/\s+/g, " ").replace(/\$\((?=[\w~-]+\))/g, "\\$&");
}

/** In a notification or a view's message, `[text](command:…)` would be a link that runs it. */
export function unlinked(text: string): string {
  return text.replaceAll("](", "] (");
}

export function reason(error: unknown): string {
  return unlinked(error instanceof Error ? error.message : String(error));
}

export async function complain(error: unknown): Promise<void> {
  const choices = error instanceof MissingProgram ? ["Open settings"] : [];
  if (await vscode.window.showErrorMessage(reason(error), ...choices)) {
    const settings = vscode.env.remoteName ? "openRemoteSettings" : "openSettings";
    const command = `workbench.action.${settings}`;
    await vscode.commands.executeCommand(command, { query: "memspace.path" });
  }
}

export function busy<T>(title: string, work: () => Promise<T>): Thenable<T> {
  // It is also listed among the notifications.
  const options = { location: vscode.ProgressLocation.Window, title: unlinked(title) };
  return vscode.window.withProgress(options, work);
}

export function needTrust(): void {
  if (!vscode.workspace.isTrusted) {
    throw new Error("This runs git in the project's folder. Trust the workspace first.");
  }
}
