// What Outrider tells an agent in mid-task, such as a failed check or a background task's result.
// dsh keeps such messages out of the chat, so the agent would seem to change course for no reason.
import { Badge, Card, clipped, h, p, span } from './elements.js'
import { useChat } from './feed.js'
import { t } from './host.js'
import { place, stock } from './slots.js'

const KIND = 'outrider-notice'
const SLOT = 'conversation.chat.node'

/** One with a topic is standing context, like AGENTS.md, and stays in the Trajectory tab. */
const isNotice = ({ type, surfaceOp, data }) =>
  type === 'user/message' && surfaceOp === 'append' &&
  data.source.kind === 'outrider' && !data.source.topic

const definition = {
  kind: KIND,
  target: 'chat',
  match: event => (isNotice(event) ? { id: String(event.data.id), role: 'start' } : null),
  start: (_context, { event }) => event,
  update: context => context.state,
  buildViewNode({ key, id, start, state: event }) {
    if (!event) return null
    const location = start?.location ?? { kind: 'unresolved' }
    const where = { target: 'chat', anchorSeq: event.seq, location, visibility: 'visible' }
    const groupTree = event.data.source.objection ? 'turn' : undefined // outside every fold
    return { key, id, kind: KIND, data: event.data, groupTree, ...where }
  },
}

function Notice({ node: { data } }) {
  const { text } = data.content[0]
  const from = data.source.objection
    ? h(Badge, { state: 'check-failed' }, t('sentBack'))
    : span('or-strong', 'Outrider')
  return h(Card, { summary: [from, clipped('or-grow', text.slice(0, 200))] }, p('', text))
}

/** To dsh a limit, a stop or a restart is a failure with an unknown cause. */
function TurnError(props) {
  const { code, message } = props.node.data
  const { session } = useChat(props)
  const said = { UNKNOWN: message, INTERRUPTED: t('cutOff') }[code]
  if (!session || !said) return h(stock(SLOT, 'turn-error'), props)
  return h('p', { className: 'or-ending or-ended', role: 'status' },
    h(Badge, { state: 'warning' }, t('endedEarly')), said)
}

export const notices = {
  what: 'notices in the chat',
  needs: ['uiConversation'],
  start(ctx) {
    ctx.uiConversation.events.register(definition)
    place(ctx, SLOT, { key: KIND }, Notice)
    place(ctx, SLOT, { key: 'turn-error', priority: -1, locale: 'chat' }, TurnError)
  },
}
