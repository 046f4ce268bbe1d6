// A server of the official TypeScript SDK. Arguments: a `node_modules` folder, Zod's major version, and perhaps `strict`.
const [modules, major, strict] = process.argv.slice(2);
const Module = require("module");
const load = Module.createRequire(`${modules}/@modelcontextprotocol/server-everything/`);
// Zod 4 is installed inside server-everything. The SDK must use the same copy, or its schemas lack the limits.
const inner = `${modules}/@modelcontextprotocol/server-everything/node_modules`;
const findPaths = Module._nodeModulePaths;
Module._nodeModulePaths = (folder) => [...(major === "4" ? [inner] : []), ...findPaths(folder)];
const { McpServer } = load("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = load("@modelcontextprotocol/sdk/server/stdio.js");
const { z } = major === "4" ? load("zod") : require(`${modules}/zod`);

const server = new McpServer({ name: "rooms", version: "1" });
const object = (shape) => (strict ? z.object(shape).strict() : z.object(shape));
const shape = {
  room: z.string().min(2).max(8),
  size: z.enum(["small", "large"]),
  seats: z.number().int().min(1).max(20).optional(),
  price: z.number().gt(0).lt(9.5).optional(),
  quiet: z.boolean().optional(),
  code: z.string().regex(/^[a-z]+$/).optional(),
  day: z.string().date().optional(),
  start: z.string().datetime().optional(),
  mail: z.string().email().optional(),
  link: z.string().url().optional(),
  note: z.string().nullable().optional(),
  floor: z.union([z.number(), z.string()]).optional(),
  kind: z.literal("room").optional(),
  tags: z.array(z.string()).min(1).max(2).optional(),
  guests: z.array(object({ name: z.string(), age: z.number().int().optional() })).optional(),
  costs: z.record(z.string(), z.number()).optional(),
};
const echo = async (args) => ({ content: [{ type: "text", text: JSON.stringify(args) }] });
server.registerTool("book", { inputSchema: object(shape) }, echo);
server.connect(new StdioServerTransport());
