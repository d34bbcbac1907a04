import { render } from "preact";
import { loadBoard } from "./state/board";
import { App } from "./views/app";

loadBoard();
render(<App />, document.getElementById("app") ?? document.body);
