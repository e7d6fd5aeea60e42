// Templates become elements, never markup, so whatever is put into one stays text.

import { h, htm } from "./vendor/libraries.js";

export const html = htm.bind(h);
