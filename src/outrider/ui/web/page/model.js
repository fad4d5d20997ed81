// dsh's model button names the model of the last request, or its own default. The role decides.
import { useEffect } from 'react'
import { useChat } from './feed.js'
import { ask } from './host.js'
import { place } from './slots.js'

const nameOf = route => `${route?.provider}/${route?.model} ${route?.reasoningEffort}`

export const modelButton = {
  what: 'the model on the model button',
  needs: ['modelDirectories'],
  start(ctx) {
    function Corrector(props) {
      const { session, view } = useChat(props)
      useEffect(() => {
        if (!view?.model || session !== props.sessionId) return undefined
        const { store } = ctx.modelDirectories.directoryFor(session)
        let route = view.model
        let asked = 0

        // Asked afresh, as the change may be the user's own choice.
        async function correct() {
          const number = ++asked
          if (nameOf(store.getSnapshot().current) === nameOf(route)) return
          const next = await ask('model', {}, session).catch(() => null)
          if (!next || number !== asked) return
          route = next
          store.set({ ...store.getSnapshot(), current: next })
        }

        correct()
        const unsubscribe = store.subscribe(correct)
        return () => {
          asked++
          unsubscribe()
        }
      }, [session, nameOf(view?.model)])
      return null
    }

    place(ctx, 'conversation.input.left', { id: 'outrider-model', order: 51 }, Corrector)
  },
}
