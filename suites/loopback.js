// Preloaded into a published server that would otherwise listen on every interface.

import { Server } from "node:net";

const listen = Server.prototype.listen;

Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    console.log(`listening at http://127.0.0.1:${this.address().port}/mcp`);
  });
};
