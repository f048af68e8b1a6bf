// The review page. Each of these modules draws one part of it from the state.
import "./examples.js";
import "./header.js";
import "./list.js";
import "./masks.js";
import "./teaching.js";
import "./tuning.js";
import "./uploads.js";
import "./viewer.js";
import "./volume.js";
import { setUpNavigation } from "./navigation.js";
import { complain } from "./notices.js";
import { refresh } from "./state.js";

refresh(setUpNavigation({ needsModel: true }).catch((error) => complain(error.message)));
addEventListener("visibilitychange", () => document.hidden || refresh());
