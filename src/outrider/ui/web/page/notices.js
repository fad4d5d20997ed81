// What Outrider tells an agent in mid-task, such as a failed check or a background task's result.
// dsh keeps such messages out of the chat, so the agent would seem to change course for no reason.
import { Card, clipped, h, p, span } from './elements.js'
import { place } from './slots.js'

const KIND = 'outrider-notice'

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
    return { key, id, kind: KIND, data: event.data, ...where }
  },
}

function Notice({ node: { data } }) {
  const { text } = data.content[0]
  const summary = [span('or-strong', 'Outrider'), clipped('or-grow', text.slice(0, 200))]
  return h(Card, { summary }, p('', text))
}

export const notices = {
  what: 'notices in the chat',
  needs: ['uiConversation'],
  start(ctx) {
    ctx.uiConversation.events.register(definition)
    place(ctx, 'conversation.chat.node', { key: KIND }, Notice)
  },
}
