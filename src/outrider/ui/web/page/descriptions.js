// dsh takes one description for a mode or a command, in one language.
import { about } from './host.js'

const LISTS = { 'commands/list': value => value, 'agentPresets/list': value => value.presets }

export const descriptions = {
  what: 'translated descriptions',
  start(ctx) {
    const { rpc } = ctx.connection
    const { call } = rpc

    async function translated(channel, endpoint, ...rest) {
      const reply = await call.call(rpc, channel, endpoint, ...rest)
      const rows = reply.ok && LISTS[endpoint]?.(reply.value)
      for (const row of rows || []) row.description &&= about(row.description)
      return reply
    }

    ctx.effect(() => {
      rpc.call = translated
      return () => Object.assign(rpc, { call })
    })
  },
}
