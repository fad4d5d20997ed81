// Outrider's part of dsh's page. It displays what the sidecar sends, and asks it for changes.
import { STYLE, TEXTS } from 'outrider:data'
import { approvals } from './approval.js'
import { cards } from './cards.js'
import { delegationPage } from './delegation.js'
import { descriptions } from './descriptions.js'
import { host } from './host.js'
import { modelButton } from './model.js'
import { notices } from './notices.js'
import { opening, stayOnline } from './opening.js'
import { picker } from './picker.js'
import { rolesPage } from './roles.js'
import { strip } from './strip.js'
import { teamPanel } from './team.js'

/** Each is { what, needs, start(ctx) }. */
const PARTS = [
  descriptions, approvals, opening, picker, modelButton, strip, teamPanel, cards, notices,
  rolesPage, delegationPage,
]

const guarded = (what, start) => async ctx => {
  try {
    await start(ctx)
  } catch (error) {
    console.warn(`Outrider: ${what} switched off:`, error)
  }
}

function startAll(ctx) {
  host.ctx = ctx
  ctx.effect(() => ctx.locale.register('outrider', TEXTS))
  host.translate = ctx.locale.bind('outrider')
  ctx.effect(() => {
    const style = document.head.appendChild(document.createElement('style'))
    style.textContent = STYLE
    return () => style.remove()
  })
  for (const { what, needs = [], start } of PARTS) ctx.inject(needs, guarded(what, start))
}

/** A plugin that throws here, or needs a missing service at its top level, takes the page down. */
export function apply(ctx) {
  guarded('working offline', stayOnline)()
  ctx.inject(['slots', 'locale', 'connection', 'remote'], guarded('every part', startAll))
}
