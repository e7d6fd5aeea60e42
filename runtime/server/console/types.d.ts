// Short names for the API's types. `#api` is generated from `/openapi.json` by `tests/console/check`.

import type { components } from "#api";

type Schemas = components["schemas"];

export type About = Schemas["About"];
export type Changed = Schemas["Changed"];
export type Job = Schemas["Job"];
export type LogLine = Schemas["LogLine"];
export type Logs = Schemas["Logs"];
export type Module = Schemas["Module"];
export type Pass = Schemas["Pass"];
export type Savepoint = Schemas["Savepoint"];
export type Step = Schemas["Step"];
export type Stopped = Schemas["Stopped"];
export type Worker = Schemas["Worker"];

export type { ComponentChildren as Content } from "./vendor/libraries.js";
