import type { IncomingMessage } from "node:http";

/**
 * Reads a request's body, stopping once it is past `limit`. A whole body is put back, so that
 * body parsers and handlers read it as usual. `undefined` means that the agent hung up.
 */
export function peekBody(req: IncomingMessage, limit: number): Promise<Buffer | undefined> {
  const length = req.headers["content-length"] ?? "0";
  if (length === "0" && !req.headers["transfer-encoding"]) return Promise.resolve(Buffer.alloc(0));
  if (req.readableDidRead) {
    throw new Error("the request body was read before budgetd's middleware: put parsers after it");
  }
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;

    const end = (body?: Buffer): true => {
      req.off("readable", read).off("close", end);
      resolve(body);
      return true;
    };
    // It never reads an empty buffer, and refills the buffer in the tick that drains it. Either
    // would emit "end", after which nobody else could read.
    const read = (): boolean => {
      while (req.readableLength > 0 && size <= limit) {
        const chunk = req.read() as Buffer;
        chunks.push(chunk);
        size += chunk.length;
      }
      if (size <= limit && !req.complete) return false;
      const body = Buffer.concat(chunks, size);
      if (size > 0 && size <= limit) req.unshift(body);
      end(body);
      if (size > limit) req.resume();
      return true;
    };

    if (req.destroyed) end();
    else if (!read()) {
      req.read(0); // Otherwise the listener does so a tick later, perhaps on an ended stream.
      req.on("readable", read).on("close", end);
    }
  });
}
