// dsh's services, as the other files use them.
import { TEXTS } from 'outrider:data'

/** Filled in by index.js before any part starts. */
export const host = { ctx: undefined, translate: undefined }

export const t = (key, values) => host.translate(key, values)

/** A built-in thing's description in the page's language, if it is translated. */
export const about = description => TEXTS[t('language')][description] ?? description

/** Calls the sidecar's `page.<method>`, through dsh's authenticated gateway. */
export async function ask(method, params = {}, chat = null) {
  const args = { method, params, chat }
  const reply = await host.ctx.connection.rpc.call('/api', 'outriderApi/call', { args })
    .catch(() => Promise.reject(new Error(t('unreachable'))))
  if (!reply.ok) throw new Error(reply.error.message)
  if (reply.value.error !== undefined) throw new Error(reply.value.error)
  return reply.value.value
}

/** Yields { view } whenever the chat changes, or ends with { error }. */
export const watch = (chat, signal) =>
  host.ctx.remote.openRemoteStream('outriderApi/watch', { args: { chat } }, signal)
