// Signing in, by a link or with the token. The browser keeps only a pass, which ends by itself.

/** @import { Pass } from "../types.js" */
import { call, Problem, storePass } from "../api.js";
import { useAction } from "../hooks.js";
import { html } from "../html.js";
import { bound, Heading, Report, submitting } from "../parts/basics.js";
import { useState } from "../vendor/libraries.js";

/** Takes the pass out of the address, if it has one, and gives why that is refused. */
export async function signInFromLink() {
  if (!location.hash.startsWith("#pass.")) return;
  const pass = location.hash.slice(1);
  history.replaceState(null, "", "#/jobs");
  try {
    // A link that does not hold must not sign anyone out.
    await call("GET", "about", undefined, pass);
    storePass(pass);
  } catch (error) {
    return Problem.of(error);
  }
}

/** @param {{ why?: Problem, onSignIn: () => void }} props */
export function SignInPage({ why, onSignIn }) {
  const [token, setToken] = useState("");
  const { run, isBusy, problem } = useAction();
  const signIn = async () => {
    /** @type {Pass} */
    const { pass } = await call("POST", "passes", undefined, token.trim());
    storePass(pass);
    onSignIn();
  };
  const fault =
    problem?.message ?? (why?.status === 401 ? "the link or the last sign-in no longer holds" : why?.message);
  return html`
    <form class="card sign-in" onSubmit=${submitting(() => run(signIn))}>
      <${Heading} title="Sign in" />
      ${fault && html`<${Report} text=${fault} />`}
      <p>Open the link that <code>weir serve</code> or <code>weir console</code> prints, or give the server's token.</p>
      <label class="field">
        Token
        <input type="password" required pattern="\\s*[!-~]+\\s*" autocomplete="current-password" ...${bound(token, setToken)} />
      </label>
      <div class="actions"><button class="primary" aria-disabled=${isBusy}>Sign in</button></div>
    </form>`;
}
