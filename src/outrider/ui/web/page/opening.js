// What happens as the page opens.
import { ask } from './host.js'

/** dsh's page waits for a network before it connects, even to a server on this machine. */
export function stayOnline() {
  if (!['127.0.0.1', 'localhost', '[::1]'].includes(location.hostname)) return
  Object.defineProperty(navigator, 'onLine', { get: () => true, configurable: true })
  const online = () => dispatchEvent(new Event('online'))
  addEventListener('offline', () => setTimeout(online))
  online()
}

/** The address that `outrider web` prints ends in #outrider, which opens a chat in its folder. */
export const opening = {
  what: 'opening the project',
  needs: ['workspaces', 'uiWorkspace'],
  async start(ctx) {
    if (location.hash !== '#outrider') return
    try {
      const path = await ask('directory')
      if (!path) return
      const { workspaceId } = await ctx.workspaces.create({ path })
      await ctx.uiWorkspace.openWorkspace(workspaceId)
    } finally {
      history.replaceState(null, '', location.pathname) // so that a reload keeps the chat
    }
  },
}
