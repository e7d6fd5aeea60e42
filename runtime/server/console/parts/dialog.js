// Asks before something is done, and stays open with the error if that fails.

/** @import { Content } from "../types.js" */
import { useAction } from "../hooks.js";
import { html } from "../html.js";
import { useLayoutEffect, useRef } from "../vendor/libraries.js";
import { Report, submitting } from "./basics.js";

/**
 * @param {object} props
 * @param {string} props.title
 * @param {string} props.verb What its button says.
 * @param {string} [props.kind] That button's class.
 * @param {boolean} [props.isReady] Whether it may be pressed.
 * @param {() => Promise<unknown>} props.onConfirm
 * @param {() => void} props.onClose
 * @param {Content} [props.children]
 */
export function Dialog({ title, verb, kind = "primary", isReady = true, onConfirm, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { run, isBusy, problem } = useAction();
  // It closes only as it is removed. The browser reports its own closing late, when the user may have opened it again.
  useLayoutEffect(() => {
    const own = dialog.current;
    own?.showModal();
    return () => own?.close();
  }, []);
  const close = () => dialog.current?.isConnected && onClose();
  const cancel = (/** @type {Event} */ event) => {
    event.preventDefault();
    // Once it has been asked for, closing would only hide how it ends.
    if (!isBusy) close();
  };
  return html`
    <dialog ref=${dialog} aria-labelledby="dialog-title" onClose=${close} onCancel=${cancel}>
      <form onSubmit=${submitting(() => isReady && run(() => onConfirm().then(close)))}>
        <h2 id="dialog-title">${title}</h2>
        ${children}
        ${problem && html`<${Report} text=${problem.detail} />`}
        <div class="actions">
          <span role="status" class="muted">${isBusy && "Working…"}</span>
          <button type="button" aria-disabled=${isBusy} onClick=${() => isBusy || close()}>Close</button>
          <button class=${kind} aria-disabled=${isBusy || !isReady}>${verb}</button>
        </div>
      </form>
    </dialog>`;
}
