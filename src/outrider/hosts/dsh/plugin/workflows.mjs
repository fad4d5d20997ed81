// dsh's workflow engine in a scope of its own, where the sidecar confines the script and runs
// its children. `hosts/dsh/workflows.py` is the other end.
const OWN = ['subprocess', 'ptcRuntime', 'workflowEngine']
const META = { name: 'workflow', description: 'workflow' }

export function workflowOperation(ctx, bridge) {
  const confinement = new Map()
  let engine
  let lastChild = 0

  const services = {
    workingDirectory: { ensure: async () => '/' },
    sandboxPolicy: {
      defaultMode: 'read-only',
      resolve: ({ session }) => ({ mode: 'read-only', workspaceRoot: '/', sessionId: session.id }),
    },
    sandbox: {
      confine: async (argv, { sessionId }) => ({
        argv: [...confinement.get(sessionId), ...argv],
        enforcement: 'full',
        denialSignatures: [],
        runnerFailureRules: [],
      }),
    },
    subagents: {
      getProvider: name => ({ name }),
      async startActivation({ request: { parent, prompt, outputSchema, agentOptions } }) {
        const stop = new AbortController()
        const call = { run: parent.session.id, prompt: prompt[0].text, schema: outputSchema }
        const result = bridge.call('workflow.agent', { ...call, ...agentOptions }, stop.signal)
          .then(({ text, failed, structured }) => ({
            output: [{ type: 'text', text }],
            stopReason: failed ? 'error' : 'completed',
            structured,
          }))
        const settled = result.catch(() => {}) // the engine reads the failure from `result`
        const dispose = () => (stop.abort(), settled)
        return { childId: `workflow-${++lastChild}`, result, dispose }
      },
    },
  }

  async function load(rows) {
    const scope = [...OWN, ...Object.keys(services)].reduce((c, name) => c.isolate(name), ctx)
    for (const [name, service] of Object.entries(services)) scope.provide(name, service)
    for (const { name, config } of rows) {
      await scope.plugin(ctx.loader.unwrapExports(await ctx.loader.import(name)), config)
    }
    return scope
  }

  return async ({ run: id, script, args, confine, rows }, signal) => {
    const scope = await (engine ??= load(rows))
    confinement.set(id, confine)
    try {
      const request = { script, args, meta: META, parent: { session: { id } }, signal }
      const { value, error } = await scope.get('workflowEngine').start(request).result
      return { value, error }
    } finally {
      confinement.delete(id)
    }
  }
}
