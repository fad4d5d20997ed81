// opencode as one of dsh's subagent providers, for the agents of dsh's own modes.
import { randomUUID } from 'node:crypto'
import { textOf } from './events.mjs'

export function offerDelegation(ctx, bridge) {
  ctx.subagents.registerProvider({
    name: 'outrider-opencode',
    capabilities: {},
    inheritsParentContext: false,
    start({ parent, prompt, label }) {
      const stop = new AbortController()
      const { mode } = ctx.get('sandboxPolicy')?.resolve({ session: parent.session }) ?? {}
      const agent = { ...bridge.describe(parent), sandbox: mode }
      const ending = (text, stopReason) => ({ output: [{ type: 'text', text }], stopReason })
      const result = bridge.call('delegate', { agent, task: textOf(prompt), label }, stop.signal).then(
        ({ text, failed }) => ending(text, failed ? 'error' : 'completed'),
        error => ending(error.message, stop.signal.aborted ? 'aborted' : 'error'),
      )
      return { id: randomUUID(), result, dispose: async () => (stop.abort(), void (await result)) }
    },
  })
}
