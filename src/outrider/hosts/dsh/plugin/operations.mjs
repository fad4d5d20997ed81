// What the sidecar may ask of dsh. `hosts/dsh/operations.py` is the other end.
import { conversationOperations } from './conversation.mjs'
import { textOf } from './events.mjs'
import { workflowOperation } from './workflows.mjs'

export function operations(ctx, bridge) {
  const loaded = new WeakMap() // in the web UI an agent can outlive the sidecar's memory of it

  function service(name) {
    const found = ctx.get(name)
    if (!found) throw new Error(`This dsh has no ${name} service, so that feature is off.`)
    return found
  }

  function live(id) {
    const agent = ctx.agents.get(id)
    if (!agent) throw new Error(`Agent ${id} is not open in dsh.`)
    return agent
  }

  async function followUp(parent, id, content, signal) {
    const subagents = service('subagents')
    const ended = Promise.withResolvers()
    const unlisten = ctx.on('subagent/end', end => end.id === id && ended.resolve(end))
    const stop = () => subagents.drainChildren(parent, [id]).catch(ended.reject)
    bridge.awaited.add(id)
    signal.addEventListener('abort', stop)
    try {
      await subagents.sendMessage(parent, id, content, { signal })
      await ended.promise
    } finally {
      unlisten()
    }
  }

  return {
    ...conversationOperations(ctx, bridge, live, service),

    async cancel({ agent: id }) {
      const agent = ctx.agents.get(id)
      // The page shows what the user has queued, and keeps it as its own stop button does.
      const shown = agent && bridge.modeOf(agent) && agent.session.header.origin !== 'subagent'
      agent?.cancel({ kind: 'user' }, { keepInbox: Boolean(shown) })
      await agent?.whenIdle()
    },

    async 'child.run'({ parent, id, label, text, start }, signal) {
      const prompt = [{ type: 'text', text }]
      if (start === 'resume') return followUp(live(parent), id, prompt, signal)
      const child = await service('subagents').startActivation({
        provider: start,
        childId: id,
        label,
        signal,
        delivery: 'caller',
        request: { parent: live(parent), prompt },
      })
      const stop = () => child.dispose().catch(() => {}) // `result` reports the failure
      if (signal.aborted) stop()
      signal.addEventListener('abort', stop)
      await child.result
    },

    'workflow.run': workflowOperation(ctx, bridge),

    'tool.list': ({ agent }) => ctx.tools.schemas(live(agent)),

    async 'tool.run'({ call: id, name, arguments: given }) {
      const call = bridge.calls.get(id)
      const { agent, callId, rootCallId, token, signal } = call.exec
      call.direct = name === call.exec.name
      call.result = call.direct && JSON.stringify(given) === JSON.stringify(call.exec.arguments)
        ? await call.next()
        : await ctx.tools.execute({
          name, arguments: given, callId: `${callId}:${name}`, rootCallId, parent: token, agent, signal,
        })
      return { text: textOf(call.result.content), failed: call.result.isError }
    },

    async load({ agent, rows, unless }) {
      if (unless && ctx.get(unless)) return
      const scope = agent ? live(agent).ctx : ctx.root
      if (!loaded.has(scope)) loaded.set(scope, new Set())
      for (const { id, name, config } of rows) {
        const key = JSON.stringify([id, config])
        if (loaded.get(scope).has(key)) continue
        const plugin = ctx.loader.unwrapExports(await ctx.loader.import(name))
        await scope.plugin(plugin, config)
        loaded.get(scope).add(key)
      }
    },

    async models() {
      const lists = ctx.llm.listProviders().map(({ id }) => ctx.llm.listModels(id).catch(() => []))
      return Promise.all((await Promise.all(lists)).flat().map(async ({ provider, id }) => {
        const { reasoning } = await ctx.llm.resolveModelInfo(provider, id)
        return { provider, model: id, efforts: reasoning?.efforts.map(effort => effort.id) ?? [] }
      }))
    },

    async ask({ agent, questions }, signal) {
      return (await ctx.get('userQuestions')?.ask({ agent: live(agent), questions, signal }))?.answers
    },
  }
}
