/** Search as you type. */

import * as vscode from "vscode";
import { ask, MissingProgram, projectFolder } from "./program";
import { type Device, facts, label, reason, silence, when } from "./words";

interface Hit {
  ref: string;
  origin: string;
  source: string;
  time?: string | null;
  title: string;
  snippet: string;
  weak?: boolean;
}

type Item = vscode.QuickPickItem & { ref?: string };

const TITLE = "memspace";
const PAUSE_MS = 120;

/** The ref of the hit that the user chose, if any. */
export function search(initial: string): Promise<string | undefined> {
  const folder = projectFolder();
  const pick = vscode.window.createQuickPick<Item>();
  // The order is memspace's. The switch for that is missing from the API's types.
  Object.assign(pick, { sortByLabel: false, title: TITLE, value: initial });
  pick.placeholder = "Search the history of every device";
  let latest = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let isSynced = false;

  const stop = () => {
    clearTimeout(timer);
    latest.abort();
    latest = new AbortController();
  };

  return new Promise((resolve, reject) => {
    const look = async () => {
      const { signal } = latest;
      const words = [...(isSynced ? ["--no-sync"] : []), "--limit", "30", "--", pick.value];
      pick.busy = true;
      try {
        const found = await ask<{ hits: Hit[]; devices: Device[] }>("search", words, {
          folder,
          signal,
        });
        if (signal.aborted) return;
        isSynced = true;
        pick.title = facts(TITLE, silence(found.devices));
        pick.items = found.hits.length ? found.hits.map(item) : [notice("No hits.")];
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof MissingProgram) {
          reject(error);
          pick.dispose();
          return;
        }
        pick.items = [notice(reason(error))];
      }
      pick.busy = false;
    };
    pick.onDidChangeValue(() => {
      stop();
      timer = setTimeout(() => void look(), PAUSE_MS);
    });
    pick.onDidAccept(() => {
      const ref = pick.selectedItems[0]?.ref;
      if (!ref) return;
      resolve(ref);
      pick.hide();
    });
    pick.onDidHide(() => {
      stop();
      resolve(undefined);
      pick.dispose();
    });
    pick.show();
    void look();
  });
}

function item(hit: Hit): Item {
  return {
    ref: hit.ref,
    label: label(hit.title || hit.source),
    description: label(facts(hit.origin, hit.source, when(hit.time), hit.weak ? "weak match" : "")),
    detail: label(hit.snippet),
    alwaysShow: true,
  };
}

function notice(text: string): Item {
  return { label: label(text), alwaysShow: true };
}
