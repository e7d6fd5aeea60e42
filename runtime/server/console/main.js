// The frame around every page, and which page an address leads to.

/** @import { About } from "./types.js" */
import { storedPass, storePass } from "./api.js";
import { time } from "./format.js";
import { usePolled } from "./hooks.js";
import { html } from "./html.js";
import { JobPage } from "./job/page.js";
import { JobsPage } from "./pages/jobs.js";
import { ModulesPage } from "./pages/modules.js";
import { SignInPage, signInFromLink } from "./pages/sign-in.js";
import { SubmitPage } from "./pages/submit.js";
import { WorkersPage } from "./pages/workers.js";
import { Links } from "./parts/basics.js";
import { render, useEffect, useLayoutEffect, useMemo, useState } from "./vendor/libraries.js";

/** The pieces of `#/jobs/NAME/TAB?step=ID`. */
function address() {
  const [route, query] = location.hash.slice(2).split("?");
  const [page, name, tab] = route.split("/");
  // Unlike `decodeURIComponent`, this takes any text.
  const job = new URLSearchParams(`name=${name ?? ""}`).get("name");
  return { page: page || "jobs", job, tab: tab || "steps", step: new URLSearchParams(query).get("step") };
}

/** @param {{ about: About, at: ReturnType<typeof address> }} props */
function Page({ about: { read_only }, at: { page, job, tab, step } }) {
  if (page === "jobs" && job) {
    return html`<${JobPage} key=${job} name=${job} tab=${tab} step=${step} isReadOnly=${read_only} />`;
  }
  const others = new Map([
    ["submit", SubmitPage],
    ["modules", ModulesPage],
    ["workers", WorkersPage],
  ]);
  return html`<${(!read_only && others.get(page)) || JobsPage} isReadOnly=${read_only} />`;
}

/** @param {{ children?: import("./types.js").Content }} props */
function Bar({ children }) {
  return html`
    <header class="bar">
      <a class="brand" href="#/jobs"><img src="console/icon.svg" alt="" width="24" height="24" />Weir</a>
      ${children}
    </header>`;
}

/** @param {{ at: ReturnType<typeof address>, onSignOut: (why?: import("./api.js").Problem) => void }} props */
function SignedIn({ at, onSignOut }) {
  /** @type {ReturnType<typeof usePolled<About>>} */
  const { data: about, problem } = usePolled("about", 2000);
  const lostAt = useMemo(() => problem && Date.now(), [!problem]);
  useEffect(() => {
    if (problem?.status === 401) onSignOut(problem);
  }, [problem]);
  const pages = ["Jobs", "Modules", "Workers"].map((name) => [name, `#/${name.toLowerCase()}`]);
  const lost = about?.read_only ? "The run has ended, or cannot be reached." : "The connection to the server is lost.";
  return html`
    <${Bar}>
      ${about?.read_only === false && html`<${Links} label="Pages" links=${pages} current=${`#/${at.page}`} />`}
      <span class="version">${about?.read_only && "weir run · "}${about?.version}</span>
      <button class="quiet" onClick=${() => onSignOut()}>Sign out</button>
    <//>
    <div role="alert" class="lost">
      ${lostAt && html`<p><strong>${lost}</strong> This page is as it was at ${time(lostAt)}, and keeps trying.</p>`}
    </div>
    <main>${about && html`<${Page} about=${about} at=${at} />`}</main>`;
}

function Console() {
  const [state, setState] = useState(/** @type {{ at?: ReturnType<typeof address>, why?: Error }} */ ({}));
  const arrive = async () => {
    const why = await signInFromLink();
    setState({ at: address(), why });
  };
  // At once: by the first paint the address may have changed, and its pass would be lost.
  useLayoutEffect(() => {
    // Another tab may sign in or out.
    for (const type of ["hashchange", "storage"]) addEventListener(type, arrive);
    arrive();
  }, []);
  const signOut = (/** @type {Error | undefined} */ why) => {
    storePass(null);
    setState({ at: address(), why });
  };
  if (!state.at) return null;
  if (storedPass()) return html`<${SignedIn} key=${storedPass()} at=${state.at} onSignOut=${signOut} />`;
  return html`<${Bar} /><main><${SignInPage} why=${state.why} onSignIn=${arrive} /></main>`;
}

render(html`<${Console} />`, /** @type {HTMLElement} */ (document.getElementById("console")));
