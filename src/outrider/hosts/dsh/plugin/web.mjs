// What Outrider adds to a dsh profile besides the bridge. Each part needs services of dsh's, and
// a part that cannot start is named and left out while the others go on.
import { forwardCommands } from './commands.mjs'
import { offerDelegation } from './delegation.mjs'
import { joinGateway } from './gateway.mjs'

export const name = 'outrider-web'
export const inject = ['outrider']

const PARTS = {
  page: { what: 'the role picker, panel and settings', start: joinGateway, needs: ['loader', 'sessionController'] },
  commands: { what: 'slash commands', start: forwardCommands, needs: ['agents', 'commands'] },
  delegation: { what: 'subagent_opencode', start: offerDelegation, needs: ['subagents'] },
}

export function apply(ctx, config) {
  for (const { what, start, needs } of config.parts.map(part => PARTS[part])) {
    const off = why => console.warn(`outrider: ${what} switched off: ${why?.message ?? why}`)
    ctx.inject(needs, async scope => {
      try {
        await start(scope, ctx.outrider, off)
      } catch (error) {
        off(error)
      }
    })
    ctx.get('appReady')?.onReady(() => {
      const missing = needs.filter(service => !ctx.get(service))
      if (missing.length) off(`this dsh has no ${missing.join(' or ')} service`)
    })
  }
}
