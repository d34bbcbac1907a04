import { render } from "preact";

render(<h1>garth</h1>, document.body);
